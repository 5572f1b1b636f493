from ralph_bot.onboarding.detection.proposal import Project, Proposal, step

_SETUP_GO = "actions/setup-go@44694675825211faa026b3c33043df3e48a5fa00 # v6.0.0"


def propose(project: Project) -> Proposal | None:
    if not project.first("go.mod"):
        return None
    return Proposal(
        ["Go"],
        setup=["go mod download"],
        fix=["go fmt ./..."],
        gates={"lint": "go vet ./...", "test": "go test ./..."},
        toolchain=[step(_SETUP_GO, {"go-version-file": "go.mod", "cache": False})],
    )
