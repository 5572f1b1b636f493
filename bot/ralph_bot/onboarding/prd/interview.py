"""`ralph prd`: an interview that turns an idea into a PRD."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

from pydantic import ValidationError

from ralph_bot.attempt.agents.protocol import Agent
from ralph_bot.attempt.agents.registry import check_present, choose_agent
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.propose.agent import AgentCall
from ralph_bot.attempt.propose.report import last_object
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.loop.limits import MAX_ATTEMPTS
from ralph_bot.loop.model.result import Usage
from ralph_bot.model import validation_errors
from ralph_bot.onboarding.prd.documents import PLAN_FILE, Draft, PrdQuestion, Questions, files_of, render
from ralph_bot.text.messages import numbers
from ralph_bot.text.sanitize.escape import log_line, plain

MAX_ROUNDS = 3
_HOW = 'Answer with a letter or in words. Enter: the agent decides. "?": its assumptions. "done": no more questions.'


def write_prd(root: Path, config: Config, idea: str, specs: bool, ask: bool) -> None:
    """Interview the user and write the PRD. The agent reads a temporary copy, and no file is overwritten."""
    if not idea.strip():
        raise BadInput('The idea is empty. Say it in a sentence, as in: ralph prd "Export invoices as CSV".')
    if specs and (root / PLAN_FILE).exists():
        raise BadInput(f"{PLAN_FILE} exists, and may record progress. Move it away, or leave out --specs.")
    for name in ("tasks", "specs") if specs else ("tasks",):
        if (root / name).exists() and not (root / name).is_dir():
            raise BadInput(f"{name} is a file, and Ralph writes into a folder of that name. Rename it.")
    environment = Environment(os.environ, config)
    environment.executor.check()
    check_present(config, environment.for_agent)
    agent = choose_agent(config, environment.for_agent, environment.executor)
    interview = _Interview(agent, config, environment, idea.strip(), specs, MAX_ROUNDS if ask else 0)
    with Workspace.temporary(root) as workspace:
        try:
            files = interview.run(workspace.path, root)
        except RalphError as error:
            given = [f"{question.question} {answer}" for question, answer in interview.answers if answer]
            again = "\n".join(["", "Your answers, to add to the idea when you try again:", *given]) if given else ""
            raise RalphError(f"{error}{again}") from error
    _save(root, files)
    print(f"Cost: {numbers.cost(interview.usages)}, for {numbers.count(len(interview.usages), 'agent run')}.")
    print(f"Read and commit {'them' if specs else 'it'}, then: ralph run {list(files)[-1]}")


@dataclass
class _Interview:
    agent: Agent
    config: Config
    environment: Environment
    idea: str
    specs: bool
    rounds_left: int
    # Each question, with the user's answer or "".
    answers: list[tuple[PrdQuestion, str]] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)

    def run(self, copy: Path, root: Path) -> dict[str, str]:
        """Return the files to write under `root`. The agent works in `copy`."""
        errors, failures = "", 0
        while failures < MAX_ATTEMPTS:
            document, _ = last_object(self._ask_agent(copy, errors), "stories", "questions") or ({}, "")
            try:
                if "stories" in document:
                    return files_of(Draft.model_validate(document), root, self.specs)
                if not (document and self.rounds_left):
                    raise BadInput("The final message holds no JSON object with `stories`.")
                self._ask_user(Questions.model_validate(document))
                errors = ""
            except (ValidationError, BadInput) as error:
                errors = "\n".join(validation_errors(error)[:20]) if isinstance(error, ValidationError) else str(error)
                failures += 1
        raise RalphError(plain(f"The agent gave no usable PRD in {MAX_ATTEMPTS} attempts. The last one:\n{errors}"))

    def _ask_agent(self, copy: Path, errors: str) -> str:
        config, redact = self.config, self.environment.secrets.redact
        budget = config.max_cost_usd - sum(usage.cost_usd or 0 for usage in self.usages)
        if budget <= 0:
            raise RalphError(f"The interview has used up max_cost_usd (${config.max_cost_usd:g}). Raise it.")
        prompt = redact(render("interview", interview=self, errors=errors))
        print(f"Asking {self.agent.name}…", file=sys.stderr, flush=True)

        def show(line: str) -> None:
            if len(line) < 200:
                print(log_line(redact(line)), file=sys.stderr, flush=True)

        call = AgentCall(prompt, copy, "prd", None, config.models.get("plan") or config.model, budget)
        answer = call.run(self.agent, config, self.environment, show)
        self.usages.append(answer.usage)
        if failure := answer.failure:
            raise RalphError(plain(redact(f"The agent wrote no PRD. {failure.in_full}")))
        return answer.text

    def _ask_user(self, asked: Questions) -> None:
        self.rounds_left -= 1
        print(f"\n{_HOW}")
        for number, question in enumerate(asked.questions, 1):
            options = dict(zip(ascii_uppercase, question.options, strict=False))
            print(f"\n{number}. {question.question}", *map(". ".join, options.items()), sep="\n   ")
            while (line := _read()).lower() in ("?", "assumptions"):
                assumed = [f"{q.question} {q.assumption}" for q in asked.questions if q.assumption] + asked.assumptions
                print("Unless you say otherwise, it assumes:", *assumed or ["nothing"], sep="\n- ")
            if line.lower() == "done":
                self.answers += [(unanswered, "") for unanswered in asked.questions[number - 1 :]]
                self.rounds_left = 0
                return
            letters = line.upper().replace(",", " ").split()
            chosen = "; ".join(options[key] for key in letters) if set(letters) <= options.keys() else line
            self.answers.append((question, chosen))


def _read() -> str:
    try:
        return input("> ").strip()
    except EOFError:
        print()
        return "done"


def _save(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        try:
            (root / name).parent.mkdir(exist_ok=True)
            with (root / name).open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            print(*files.values(), sep="\n")
            raise RalphError(f"{name} cannot be written ({error.strerror}). Save the text above yourself.") from error
        print(f"Wrote {name}")
