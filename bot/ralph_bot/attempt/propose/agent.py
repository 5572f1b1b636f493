"""Builds the prompt and runs the agent with it."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from posixpath import basename, dirname

from ralph_bot.attempt.agents.protocol import Agent, Answer, Request
from ralph_bot.attempt.agents.run import run_agent
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.process import OnLine
from ralph_bot.attempt.propose.report import without_prompt_echo
from ralph_bot.config import Config
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.objects import Objects, printable
from ralph_bot.loop.model.result import Usage
from ralph_bot.plan.expected_files import expected_files, overlap
from ralph_bot.store.lessons import existing_paths, limited_to
from ralph_bot.text.prompts.builder import Material
from ralph_bot.text.terminal.messages import NOT_KEPT

PROMPTS_FOLDER = ".ralph/prompts"
MAX_FILES_NAMED = 30
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_LFS_PATTERN = re.compile(r'(?m)^[ \t]*+("[^"\n]*"|[^#\s]\S*+).*[ \t]filter=lfs(?!\S)')


@lru_cache(maxsize=1)
def guidance_files(objects: Objects, commit: str) -> list[str]:
    """Return the files that a prompt holds, names or describes."""
    names = (*_INSTRUCTIONS, ".gitattributes", ".gitmodules")
    return [path for path in objects.files_under(commit) if path.startswith("specs/") or basename(path) in names]


def _instruction_files(ctx: WorkContext, found: list[str]) -> list[str]:
    """If there are too many to name, prefer those above the plan and the story's files, and then the highest."""
    near = [*ctx.bookkeeping, *(expected_files(ctx.task.story) if ctx.task.story else ())]
    files = [path for path in found if basename(path) in _INSTRUCTIONS and path != "AGENTS.md"]
    files.sort(key=lambda path: (not overlap([dirname(path) or "."], near), path.count("/")))
    return sorted(map(printable, files[:MAX_FILES_NAMED]))


def _lfs_patterns(objects: Objects, commit: str, found: list[str]) -> list[str]:
    return [
        pattern + (f" in {printable(dirname(path))}/" if "/" in path else "")
        for path in found
        if basename(path) == ".gitattributes"
        for pattern in _LFS_PATTERN.findall(decode_leniently(objects.file(commit, path) or b""))
    ]


def custom_prompts(ctx: WorkContext) -> dict[str, str]:
    return {Path(path).name.removesuffix(".md").lower(): decode_leniently(data) for path, data in ctx.overrides.items()}


def prompt_for(ctx: WorkContext, agent: Agent, material: Material) -> str:
    objects, start = ctx.workspace.objects, ctx.ticket.start
    found = guidance_files(objects, start)
    is_wanted = "AGENTS.md" in found and not agent.loads_agents_md(ctx.workspace.path)
    agents_md = objects.file(start, "AGENTS.md") if is_wanted else None
    in_folder = [path for path in found if path.startswith("specs/")]
    specs = [*ctx.task.plan.specs, *(in_folder if len(in_folder) <= MAX_FILES_NAMED else ["specs/"])]
    changed = objects.changes(ctx.ticket.merge_base or start, start) if ctx.lessons else []
    material = replace(
        material,
        agents_md=decode_leniently(agents_md or b""),
        instruction_files=_instruction_files(ctx, found),
        lfs=_lfs_patterns(objects, start, found),
        has_submodules=".gitmodules" in found,
        guidance=ctx.guidance,
        overrides=custom_prompts(ctx),
        specs=list(dict.fromkeys(specs)),
        lessons=limited_to(ctx.lessons, existing_paths(objects, start, ctx.lessons)),
        changed_paths=[change.name for change in changed],
        broken_setup=ctx.broken_setup,
        attachments=ctx.downloads.files,
        not_downloaded=ctx.downloads.failed,
    )
    return ctx.environment.secrets.redact(ctx.task.write_prompt(ctx.ticket, ctx.config, material))


def ask(ctx: WorkContext, agent: Agent, material: Material, on_usage: Callable[[Usage], None]) -> Answer:
    ticket, prompt = ctx.ticket, prompt_for(ctx, agent, material)
    ctx.display.phase(f"Agent: {agent.name}" + (f" with {ticket.model}" if ticket.model else ""))
    call = AgentCall(prompt, ctx.workspace.path, ticket.step.name, ticket.story, ticket.model, ticket.budget_usd)
    files = (*ctx.downloads.files.values(), *material.diff_parts)
    call = replace(call, attachments=files, budget_tokens=ticket.budget_tokens, on_usage=on_usage)
    call = replace(call, read_only=not ticket.step.may_run_code)
    if not ctx.shows_agent:
        ctx.show(NOT_KEPT)
    show = (lambda line: ctx.record(ctx.show(line))) if ctx.shows_agent else (lambda line: None)
    answer = replace(call, remark=ctx.show).run(agent, ctx.config, ctx.environment, show)
    if ctx.keeps_transcript:
        ctx.out.mkdir(exist_ok=True)
        (ctx.out / "prompt.md").write_text(prompt, encoding="utf-8", errors="replace")
    return answer


@dataclass(frozen=True)
class AgentCall:
    prompt: str
    cwd: Path
    # A StepName, or "prd" for the interview.
    step: str
    story: str | None
    model: str | None
    budget_usd: float | None
    read_only: bool = True
    attachments: tuple[Path, ...] = ()
    budget_tokens: int | None = None
    on_usage: Callable[[Usage], None] = lambda usage: None
    remark: Callable[[str], object] | None = None

    def run(self, agent: Agent, config: Config, environment: Environment, show: OnLine) -> Answer:
        """Return the agent's answer without secrets, and without any echo of the prompt."""
        with tempfile.TemporaryDirectory(prefix="ralph-agent-", ignore_cleanup_errors=True) as scratch:
            request = Request(
                prompt=self.prompt,
                cwd=self.cwd,
                scratch=Path(scratch),
                env={**environment.for_agent, "RALPH_STEP": self.step, "RALPH_STORY_ID": self.story or ""},
                read_only=self.read_only,
                model=self.model,
                extra_args=tuple(config.agent_args),
                base_url=config.base_url,
                budget_usd=self.budget_usd,
                budget_tokens=self.budget_tokens,
                prices=config.prices,
                on_usage=self.on_usage,
                remark=self.remark,
                max_turns=config.max_turns,
                attachments=self.attachments,
                redact=environment.secrets.redact,
            )
            answer = run_agent(agent, request, config.agent_timeout, show, environment.executor)
        failure, withheld = answer.failure, environment.withheld_from_agent
        if failure and (names := withheld.named_in(config.agent_command, failure.in_full)):
            answer = replace(answer, failure=failure.replace(message=f"{failure.message} {withheld.advice(names)}"))
        return replace(answer, text=without_prompt_echo(environment.secrets.redact(answer.text), self.prompt))
