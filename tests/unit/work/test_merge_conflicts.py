"""The conflicts that a `merge` step resolves with no agent."""

import zipfile

import pytest

from tests.rig.bench import writes

TOP, OLD = "# Changelog\n\n## Unreleased\n\n", "## 1.0.0\n\n- First\n"


def merge(bench, ancestor, branch, base, **config):
    fork = bench.commit(ancestor)
    head = bench.commit(base)
    bench.sh(f"git checkout -q -b work {fork}")
    bench.commit(branch)
    return bench.attempt(step="merge", ticket={"base": head, "merge_base": fork, "may_use_agent": False}, **config)


@pytest.mark.parametrize(
    ("ancestor", "branch", "base", "merged"),
    [
        ("- Old\n", "- Old\n- Ours\n", "- Old\n- Theirs\n", "- Old\n- Theirs\n- Ours\n"),
        ("- Old", "- Old\n- Ours", "- Old\n- Theirs", "- Old\n- Theirs\n- Ours\n"),
        ("- Old\r\n", "- Old\r\n- A\r\n", "- Old\r\n- B\r\n", "- Old\r\n- B\r\n- A\r\n"),
        (None, "# Log\n\n- Ours\n", "# Log\n\n- Theirs\n", "# Log\n\n- Theirs\n- Ours\n"),
        ("", "- A\n  Thanks!\n", "- B\n  Thanks!\n", "- B\n  Thanks!\n- A\n  Thanks!\n"),
        tuple(
            TOP + added + OLD
            for added in ("", "### Added\n\n- A\n\n", "### Added\n\n- B\n\n", "### Added\n\n- B\n- A\n\n")
        ),
        tuple(TOP + added + OLD for added in ("", "- A\n\n", "### Fixed\n\n- B\n\n", "- A\n\n### Fixed\n\n- B\n\n")),
        tuple(
            TOP + added + OLD
            for added in (
                "",
                "### Added\n\n- A\n\n### Fixed\n\n- B\n\n",
                "### Fixed\n\n- C\n\n### Added\n\n- D\n\n",
                "### Fixed\n\n- C\n- B\n\n### Added\n\n- D\n- A\n\n",
            )
        ),
        tuple(
            "- Old\n" + added
            for added in ("", "\n### Fixed\n\n- A\n", "- B\n\n### Fixed\n\n- C\n", "- B\n\n### Fixed\n\n- C\n- A\n")
        ),
        ("", "- Same\n- A\n", "- Same\n- B\n", "- Same\n- B\n- A\n"),
        *(
            ("* Old\n", "* Old\n* A\n", f"{release}\n\n* Old\n* B\n", None)
            for release in ("1.1.0\n~~~~~", "== 1.1.0", "Version 1.1 (2026-02-01)")
        ),
        ("- Old\n", "- Reworded\n", "- Old too\n", None),
        (TOP + OLD, TOP + "- A\n\n" + OLD, TOP + "## 1.1.0\n\n- B\n\n" + OLD, None),
    ],
)
def test_a_changelog_keeps_both_sides_entries_unless_one_was_edited_or_released(bench, ancestor, branch, base, merged):
    path = "docs/CHANGELOG.md"
    result = merge(bench, {} if ancestor is None else {path: ancestor}, {path: branch}, {path: base})

    if merged:
        assert (result.failure, bench.file(result, path).decode()) == (None, merged)
    else:
        assert (result.failure.fault, result.conflicts) == ("conflict", [path])


def test_code_is_left_to_an_agent_even_if_both_sides_only_added_lines(bench):
    sides = [{"history.py": text, "NEWS": text} for text in ("a\n", "a\nb\n", "a\nc\n")]
    assert merge(bench, *sides).conflicts == ["history.py"]


def test_the_gates_run_on_a_merge_that_needed_no_agent(bench):
    sides = [{"NEWS": text} for text in ("a\n", "a\nb\n", "a\nc\n")]
    result = merge(bench, *sides, quality_gates={"short": "test $(wc -l < NEWS) -lt 3"})
    assert (result.failure.fault, result.conflicts, result.agent_ran) == ("gate", [], False)


def with_lock_conflict(*sides):
    return ({"package-lock.json": str(number), **files} for number, files in enumerate(sides))


def project(*members):
    """A uv workspace of local packages, which uv locks with no network."""
    return {f"app/libs/{name}/pyproject.toml": f'[project]\nname = "{name}"\nversion = "1"\n' for name in members}


def test_a_lock_file_is_regenerated_by_its_own_tool(bench):
    bench.env |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "0"}
    root = '[project]\nname = "app"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["libs/*"]\n'
    fork = bench.commit({"app/pyproject.toml": root, **project("one")}, "(cd app; uv lock)")
    head = bench.commit(project("theirs"), "(cd app; uv lock)")
    bench.sh(f"git checkout -q -b work {fork}")
    bench.commit(project("ours"), "(cd app; uv lock)")

    ticket = {"base": head, "merge_base": fork, "may_use_agent": False}
    result = bench.attempt(step="merge", ticket=ticket, quality_gates={"locked": "cd app && uv lock --check"})

    assert (result.failure, result.agent_ran) == (None, False)
    assert "Regenerating app/uv.lock" in bench.phases
    assert all(f'name = "{name}"' in bench.file(result, "app/uv.lock").decode() for name in ("ours", "theirs"))


@pytest.mark.parametrize("on_base", ["1.0", "1.1"])
def test_an_agent_gets_a_lock_file_if_regenerating_it_would_drop_a_version_that_the_branch_raised(bench, on_base):
    for version in ("1.0", "1.1", "1.2"):
        with zipfile.ZipFile(bench.outside / f"dep-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(
                f"dep-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n"
            )
    bench.env |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "0", "UV_FIND_LINKS": str(bench.outside)}
    root = '[project]\nname = "app"\nversion = "1"\ndependencies = ["dep"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n'
    lock = "(cd app; uv lock --upgrade-package dep=={})".format
    fork = bench.commit({"app/pyproject.toml": root, **project("one")}, lock("1.0"))
    head = bench.commit(project("theirs"), lock(on_base))
    bench.sh(f"git checkout -q -b work {fork}")
    bench.commit(project("ours"), lock("1.2"))

    result = bench.attempt(step="merge", ticket={"base": head, "merge_base": fork, "may_use_agent": False})

    assert "Regenerating app/uv.lock" in bench.phases
    assert result.conflicts == ["app/uv.lock"]


@pytest.mark.parametrize(
    ("checksum", "left"),
    [
        ('content-hash = "{}"', []),
        ('content_hash = "{}"', []),
        ('"content-hash": "{}",', []),
        ('hash = "{}"', ["uv.lock"]),
    ],
)
def test_only_the_manifests_checksum_may_differ_from_the_branchs_lock_file(bench, checksum, left):
    bench.sh(writes(f"{bench.outside}/uv", f"#!/bin/sh\necho '{checksum.format(3)}' > uv.lock\n"))
    bench.sh(f"chmod +x {bench.outside}/uv")
    bench.env["PATH"] = f"{bench.outside}:{bench.env['PATH']}"
    ancestor, branch, base = ({"uv.lock": checksum.format(number)} for number in range(3))

    assert merge(bench, ancestor, branch | {"pyproject.toml": ""}, base).conflicts == left


@pytest.mark.parametrize(
    ("tool", "is_resolved"),
    [
        ("seq 3 > package-lock.json; echo x | tee a.txt new.txt", True),
        ("seq 3 > package-lock.json; exit 1", False),
        ("echo 3 > package-lock.json", False),
        ("true", False),
    ],
)
def test_only_the_lock_file_of_a_tool_that_succeeds_and_adds_something_is_taken(bench, tool, is_resolved):
    bench.sh(writes(f"{bench.outside}/npm", f"#!/bin/sh\n{tool}\n"), f"chmod +x {bench.outside}/npm")
    bench.env["PATH"] = f"{bench.outside}:{bench.env['PATH']}"

    result = merge(bench, *with_lock_conflict({"a.txt": "a"}, {"package.json": "{}"}, {}))

    assert result.conflicts == ([] if is_resolved else ["package-lock.json"])
    assert bench.changed(result) == (["package-lock.json"] if is_resolved else [])


@pytest.mark.parametrize(
    ("ours", "theirs", "left"),
    [
        (["package.json", "app.js"], ["app.js"], ["app.js"]),
        (["package.json"], ["package.json"], ["package-lock.json", "package.json"]),
        ([], ["package.json"], ["package-lock.json"]),
    ],
)
def test_an_agent_gets_a_lock_file_if_the_manifest_conflicts_or_the_branch_left_it_alone(bench, ours, theirs, left):
    bench.sh(writes(f"{bench.outside}/npm", "#!/bin/sh\nseq 3 > package-lock.json\n"), f"chmod +x {bench.outside}/npm")
    bench.env["PATH"] = f"{bench.outside}:{bench.env['PATH']}"

    sides = with_lock_conflict({}, dict.fromkeys(ours, "ours"), dict.fromkeys(theirs, "theirs"))
    assert merge(bench, *sides).conflicts == left
