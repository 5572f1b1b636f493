"""The unit of work in the server."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Task:
    """Steers one issue or pull request or, with no number, sweeps the repository. Equal tasks run once."""

    repo: str
    number: int | None = None
    # A thorough sweep also steers loops that wait for a person, in case a comment's webhook was lost.
    thorough: bool = False
    # For the log: why, and the id of the delivery that asked.
    cause: str = field(default="", compare=False)
    delivery: str = field(default="", compare=False)
    failures: int = field(default=0, compare=False)

    @property
    def about(self) -> dict[str, object]:
        return {"repo": self.repo, "issue": self.number, "cause": self.cause, "delivery": self.delivery}

    @property
    def kind(self) -> str:
        return "sweep" if self.number is None else "wake"
