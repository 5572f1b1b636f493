"""The models for the agent's answers to `ralph prd`, and the files that are made from them."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ralph_bot.errors import BadInput
from ralph_bot.model import Model
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.validate import plan_errors
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.sanitize.templates import prompt

PLAN_FILE = "IMPLEMENTATION_PLAN.md"
_RISKS = ("high", "medium", "low")

# On one line, so that nothing in it can become a heading or a story.
Text = Annotated[str, AfterValidator(lambda text: " ".join(plain(text).split()))]
Filled = Annotated[Text, Field(min_length=1)]


class PrdQuestion(Model):
    question: Filled
    options: list[Text] = Field(default_factory=list, max_length=8)
    # What the agent takes for the answer if it gets none.
    assumption: Text = ""


class Questions(Model):
    questions: list[PrdQuestion] = Field(min_length=1, max_length=10)
    assumptions: list[Text] = Field(default_factory=list)


class Feature(Model):
    name: Filled
    purpose: Filled
    behaviour: list[Text] = Field(min_length=1)
    edge_cases: list[Text] = Field(default_factory=list)


class DraftStory(Model):
    id: Annotated[str, Field(pattern=r"^US-\d+$")]
    title: Filled
    description: Text = ""
    criteria: list[Filled] = Field(min_length=1)
    depends_on: list[str] = Field(default_factory=list)
    feature: Text = ""
    risk: Literal["high", "medium", "low"] = "medium"


class Draft(Model):
    title: Filled
    overview: Filled
    goals: list[Text] = Field(default_factory=list)
    non_goals: list[Text] = Field(default_factory=list)
    assumptions: list[Text] = Field(default_factory=list)
    features: list[Feature] = Field(default_factory=list)
    stories: list[DraftStory] = Field(min_length=1, max_length=200)

    def risk_first(self) -> list[DraftStory]:
        """Return the stories with the riskiest first, each after the stories that it depends on."""
        by_id, seen = {story.id: story for story in self.stories}, set()

        def after_its_needs(story: DraftStory) -> Iterator[DraftStory]:
            if story.id not in seen:
                seen.add(story.id)
                for name in story.depends_on:
                    yield from after_its_needs(by_id[name]) if name in by_id else ()
                yield story

        by_risk = sorted(self.stories, key=lambda story: _RISKS.index(story.risk))
        return [each for story in by_risk for each in after_its_needs(story)]


def files_of(draft: Draft, root: Path, specs: bool) -> dict[str, str]:
    """Return the new files by path. Raises BadInput if `ralph run` could not read them as intended."""
    files: dict[str, str] = {}

    def free(stem: str) -> str:
        names = (f"{stem}.md" if number == 1 else f"{stem}-{number}.md" for number in range(1, 10**6))
        return next(name for name in names if name not in files and not (root / name).exists())

    prd = free(f"tasks/prd-{_slug(draft.title)}")
    files[prd] = _as_plan(render("prd", draft=draft, stories=draft.stories, specs={}), draft.stories)
    if specs:
        paths = {}
        for feature in draft.features:
            paths[feature.name] = path = free(f"specs/{_slug(feature.name)}")
            stories = [story for story in draft.stories if story.feature == feature.name]
            files[path] = render("spec", feature=feature, stories=stories)
        if orphans := [story.id for story in draft.stories if story.feature not in paths]:
            raise BadInput(f"The `feature` of {', '.join(orphans)} is not the name of one of `features`.")
        ordered = draft.risk_first()
        plan = render("implementation_plan", draft=draft, stories=ordered, specs=paths, prd=prd)
        files[free(PLAN_FILE.removesuffix(".md"))] = _as_plan(plan, ordered)
    return files


def render(template: str, **values: object) -> str:
    return prompt(template, "onboarding.prd", **values) + "\n"


def _as_plan(text: str, stories: list[DraftStory]) -> str:
    plan = read_plan(text, "The PRD")
    if errors := plan_errors(plan) if plan else []:
        raise BadInput("\n".join(errors))
    if not plan or [story.id for story in plan.in_order()] != [story.id for story in stories]:
        raise BadInput("The stories cannot be read back from the PRD. Use plain sentences, with no Markdown structure.")
    return text


def _slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", letters)[:50].strip("-") or "feature"
