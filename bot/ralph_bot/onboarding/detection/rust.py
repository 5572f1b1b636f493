from ralph_bot.onboarding.detection.proposal import Proposal, as_gates
from ralph_bot.project.files import Project


def propose(project: Project) -> Proposal | None:
    if not project.first("Cargo.toml"):
        return None
    scope = " --workspace" if "workspace" in project.table("Cargo.toml") else ""
    return Proposal(
        ["Rust"],
        setup=["cargo fetch"],
        fix=["cargo fmt --all"],
        gates=as_gates(lint=f"cargo clippy{scope} --all-targets", test=f"cargo test{scope}"),
        # GitHub's runners have rustup, which follows rust-toolchain.toml.
        toolchain=["run: rustup component add clippy rustfmt"],
    )
