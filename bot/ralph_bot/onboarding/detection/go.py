from ralph_bot.onboarding.detection.proposal import Proposal, as_gates, step
from ralph_bot.project.files import Project

_SETUP_GO = "actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0"


def propose(project: Project) -> Proposal | None:
    if not project.first("go.mod"):
        return None
    return Proposal(
        ["Go"],
        setup=["go mod download"],
        fix=["go fmt ./..."],
        gates=as_gates(lint="go vet ./...", test="go test ./..."),
        toolchain=[step(_SETUP_GO, {"go-version-file": "go.mod", "cache": False})],
    )
