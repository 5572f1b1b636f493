"""The files that make an agent, an editor, a shell or git run commands are protected."""

import pytest

from tests.rig.bench import writes

FILES = (
    ".mcp.json",
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    "opencode.jsonc",
    ".claude/settings.local.json",
    ".vscode/tasks.json",
    "web/.vscode/tasks.json",
    "web/.mcp.json",
    "mac/.VSCode/Tasks.json",
    ".devcontainer/devcontainer.json",
    ".idea/workspace.xml",
    ".envrc",
    ".husky/pre-commit",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "mise.toml",
)
HARMLESS = (".claude/skills/a/SKILL.md", ".vscode/extensions.json", "src/tasks.json")


def test_a_change_to_them_is_only_offered(bench):
    bench.commit({"README.md": "App"})

    result = bench.attempt(*(writes(path, "{}") for path in (*FILES, *HARMLESS)))

    assert [file.path for file in result.offered] == sorted(FILES)
    assert bench.changed(result) == list(HARMLESS)


@pytest.mark.parametrize("path", FILES[:2])
def test_a_negated_pattern_allows_one(bench, path):
    bench.commit({"README.md": "App"})

    result = bench.attempt(writes(path, "{}"), protected_paths=[f"!/{path}"])

    assert (result.failure, bench.changed(result)) == (None, [path])


@pytest.mark.parametrize("folder", [".vscode", "web/.vscode", ".husky", ".github/copilot"])
def test_a_link_cannot_stand_in_for_their_folder(bench, folder):
    bench.commit({"web/README.md": "App", ".github/README.md": "App"})

    result = bench.attempt(writes("other/tasks.json", "{}"), f"ln -s other {folder}")

    assert bench.changed(result) == ["other/tasks.json"]
