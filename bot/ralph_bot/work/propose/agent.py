"""Builds the prompt and puts it to the agent."""

import tempfile
from dataclasses import replace
from pathlib import Path

from ralph_bot.agents.protocol import Agent, Answer, Request
from ralph_bot.agents.run import run_agent
from ralph_bot.decoding import decode_leniently
from ralph_bot.prompts.builder import Material, build_prompt
from ralph_bot.work.context import Job
from ralph_bot.work.propose.report import own_words

PROMPTS_FOLDER = ".ralph/prompts"
MAX_SPECS_NAMED = 30


def prompt_for(job: Job, agent: Agent, material: Material) -> str:
    objects, start, plan = job.workspace.objects, job.ticket.start, job.state.plan
    found = objects.files_under(start, "AGENTS.md", "specs")
    is_wanted = "AGENTS.md" in found and not agent.loads_agents_md(job.workspace.path)
    agents_md = objects.file(start, "AGENTS.md") if is_wanted else None
    in_folder = [path for path in found if path.startswith("specs/")]
    specs = [*(plan.specs if plan else []), *(in_folder if len(in_folder) <= MAX_SPECS_NAMED else ["specs/"])]
    material = replace(
        material,
        agents_md=decode_leniently(agents_md or b""),
        guidance=job.guidance,
        overrides={
            Path(path).name.removesuffix(".md").lower(): decode_leniently(data) for path, data in job.overrides.items()
        },
        specs=list(dict.fromkeys(specs)),
    )
    return job.environment.secrets.redact(build_prompt(job.state, job.ticket, job.config, material))


def ask(job: Job, agent: Agent, material: Material) -> Answer:
    ticket, config = job.ticket, job.config
    job.prompt = prompt_for(job, agent, material)
    job.display.phase(f"Agent: {agent.name}" + (f" with {ticket.model}" if ticket.model else ""))
    with tempfile.TemporaryDirectory(prefix="ralph-agent-", ignore_cleanup_errors=True) as scratch:
        request = Request(
            prompt=job.prompt,
            cwd=job.workspace.path,
            scratch=Path(scratch),
            env={**job.environment.for_agent, "RALPH_STEP": ticket.step, "RALPH_STORY_ID": ticket.story or ""},
            read_only=ticket.step.is_read_only,
            model=ticket.model,
            extra_args=tuple(config.agent_args),
            base_url=config.base_url,
            budget_usd=ticket.budget_usd,
            max_turns=config.max_turns,
            redact=job.environment.secrets.redact,
        )
        answer = run_agent(agent, request, config.agent_timeout, lambda line: job.transcript.append(job.show(line)))
    return replace(answer, text=own_words(job.environment.secrets.redact(answer.text), job.prompt))
