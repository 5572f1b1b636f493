"""The request that `ralph doctor --live` leaves for the two jobs, and what they answer.

A self-test has an issue number that no issue can have, and a ref outside the loops' states. So a release that does not
know it finds no ticket and starts no agent, and only someone who may push can ask for one.
"""

from enum import StrEnum

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter

from ralph_bot.config import Config
from ralph_bot.finding import Finding
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import BuildStep
from ralph_bot.loop.model.target import Target, default_branch_name
from ralph_bot.loop.model.ticket import IssueText, Ticket
from ralph_bot.model import Model
from ralph_bot.plan.story import Plan, Story
from ralph_bot.store.formats import reporting_damage
from ralph_bot.store.mirror import SELF_TEST_REFS
from ralph_bot.store.ref_index import RefIndex

NUMBERS = range(900_000_000, 1_000_000_000)
# The file that the self-test commits, and the one in which `work` uploads its findings.
TEST_FILE, TEST_TEXT = "ralph-self-test.txt", "Written by ralph doctor --live."
FINDINGS_FILE = "self-test.json"
_TITLE, _STORY = "Test the set-up of Ralph", "SELF-TEST"


class Link(StrEnum):
    """The things that must work for an issue to become a pull request, in order."""

    RUN = "Run"
    ACTION = "Action"
    AGENT = "Agent"
    KEY = "Key"
    SETUP = "Setup"
    GATES = "Gates"
    ARTIFACT = "Artifact"
    PUSH = "Push"
    SIGNATURE = "Signature"
    PULL = "Pull request"
    CI = "CI"


# The keys are text, so that a later release can add a link.
Findings = dict[str, list[Finding]]
FINDINGS = TypeAdapter(Findings, config=ConfigDict(defer_build=True))


class SelfTest(Model):
    number: int
    issued_at: AwareDatetime
    default_branch: str
    config_commit: str
    base: str
    start: str
    # What `steer` has found. It is empty until that job has run.
    findings: Findings = Field(default_factory=dict)

    @property
    def ref(self) -> str:
        return f"{SELF_TEST_REFS}{self.number}"

    @property
    def branch(self) -> str:
        """Return a name like any other loop's, so that the same rules and CI filters apply to it."""
        return default_branch_name(self.number)

    @property
    def ticket(self) -> Ticket:
        return Ticket(
            id=f"self-test-{self.number}",
            step=BuildStep(story=_STORY),
            start=self.start,
            default_branch=self.default_branch,
            config_commit=self.config_commit,
            base_branch=self.base,
            base=self.start,
            issued_at=self.issued_at,
            dispatched_at=self.issued_at,
        )

    @property
    def state(self) -> State:
        """Return a loop with one story. It is never stored, so no rule, sweep or server can continue it."""
        return State(
            issue=self.number,
            started_at=self.issued_at,
            issue_text=IssueText(title=_TITLE, body=""),
            target=Target(branch=self.branch, base=self.base),
            plan=Plan(user_stories=[Story(id=_STORY, title=_TITLE)]),
            tickets={self.ticket.id: self.ticket},
        )

    def write(self, objects: Objects) -> str:
        """Make the commit for the ref. It has no files, so the fetch that lists Ralph's refs reads it whole."""
        return objects.commit_files({}, None, f"Self-test\n\n{self.model_dump_json()}\n", ACTIONS_BOT)


def is_self_test(issue: int) -> bool:
    return issue in NUMBERS


def read_self_test(ref_index: RefIndex, number: int) -> SelfTest | None:
    if (commit := ref_index.refs.get(ref := f"{SELF_TEST_REFS}{number}")) is None:
        return None
    with reporting_damage(f"The self-test in {ref}", "Delete that ref."):
        return SelfTest.model_validate_json(ref_index.messages[commit].strip().rpartition("\n")[2])


def self_tests_in(ref_index: RefIndex) -> list[SelfTest]:
    names = (ref.removeprefix(SELF_TEST_REFS) for ref in ref_index.refs if ref.startswith(SELF_TEST_REFS))
    return [test for name in names if name.isdecimal() and (test := read_self_test(ref_index, int(name)))]


def for_self_test(config: Config) -> Config:
    """Run every gate whatever its `paths`, and drop the rules that only a real story could meet."""
    gates = {name: gate.model_copy(update={"paths": []}) for name, gate in config.quality_gates.items()}
    return config.model_copy(update={"quality_gates": gates, "proof": "off", "protected_paths": []})
