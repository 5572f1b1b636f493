"""The files from which the agents' CLIs take their MCP servers and settings are protected."""

import pytest

from tests.rig.bench import writes

FILES = (".mcp.json", ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json", "opencode.jsonc")


def test_a_change_to_them_is_only_offered(bench):
    bench.commit({"README.md": "App"})

    result = bench.attempt(*(writes(path, "{}") for path in (*FILES, ".claude/skills/a/SKILL.md")))

    assert [file.path for file in result.offered] == sorted(FILES)
    assert bench.changed(result) == [".claude/skills/a/SKILL.md"]


@pytest.mark.parametrize("path", FILES[:2])
def test_a_negated_pattern_allows_one(bench, path):
    bench.commit({"README.md": "App"})

    result = bench.attempt(writes(path, "{}"), protected_paths=[f"!/{path}"])

    assert (result.failure, bench.changed(result)) == (None, [path])
