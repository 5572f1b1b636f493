"""Builds the prompt and puts it to the agent."""

import tempfile
from dataclasses import replace
from pathlib import Path

from ralph_bot.agents.protocol import Agent, Answer, Request
from ralph_bot.agents.run import run_agent
from ralph_bot.decoding import decode_leniently
from ralph_bot.prompts.builder import Material, build_prompt
from ralph_bot.work.context import WorkContext
from ralph_bot.work.propose.report import without_prompt_echo

PROMPTS_FOLDER = ".ralph/prompts"
MAX_SPECS_NAMED = 30


def prompt_for(ctx: WorkContext, agent: Agent, material: Material) -> str:
    objects, start, plan = ctx.workspace.objects, ctx.ticket.start, ctx.state.plan
    found = objects.files_under(start, "AGENTS.md", "specs")
    is_wanted = "AGENTS.md" in found and not agent.loads_agents_md(ctx.workspace.path)
    agents_md = objects.file(start, "AGENTS.md") if is_wanted else None
    in_folder = [path for path in found if path.startswith("specs/")]
    specs = [*(plan.specs if plan else []), *(in_folder if len(in_folder) <= MAX_SPECS_NAMED else ["specs/"])]
    material = replace(
        material,
        agents_md=decode_leniently(agents_md or b""),
        guidance=ctx.guidance,
        overrides={
            Path(path).name.removesuffix(".md").lower(): decode_leniently(data) for path, data in ctx.overrides.items()
        },
        specs=list(dict.fromkeys(specs)),
    )
    return ctx.environment.secrets.redact(build_prompt(ctx.state, ctx.ticket, ctx.config, material))


def ask(ctx: WorkContext, agent: Agent, material: Material) -> Answer:
    ticket, config = ctx.ticket, ctx.config
    ctx.prompt = prompt_for(ctx, agent, material)
    ctx.display.phase(f"Agent: {agent.name}" + (f" with {ticket.model}" if ticket.model else ""))
    with tempfile.TemporaryDirectory(prefix="ralph-agent-", ignore_cleanup_errors=True) as scratch:
        request = Request(
            prompt=ctx.prompt,
            cwd=ctx.workspace.path,
            scratch=Path(scratch),
            env={**ctx.environment.for_agent, "RALPH_STEP": ticket.step, "RALPH_STORY_ID": ticket.story or ""},
            read_only=ticket.step.is_read_only,
            model=ticket.model,
            extra_args=tuple(config.agent_args),
            base_url=config.base_url,
            budget_usd=ticket.budget_usd,
            max_turns=config.max_turns,
            redact=ctx.environment.secrets.redact,
        )
        answer = run_agent(agent, request, config.agent_timeout, lambda line: ctx.transcript.append(ctx.show(line)))
    return replace(answer, text=without_prompt_echo(ctx.environment.secrets.redact(answer.text), ctx.prompt))
