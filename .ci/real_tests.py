"""Installs the tools for tests/real and runs it, by the groups in real-tests.toml.

A clean clone has no branch to compare with, so real-tests-passed.json holds a digest of each group's files from its
last pass. A group whose digest is missing or different counts as changed.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GROUPS, PASSED = ".ci/real-tests.toml", ".ci/real-tests-passed.json"
# These start agent CLIs, workflows or programs that try to leave their sandbox, so they get no network but loopback.
ISOLATED = ("tests/real/test_agent", "tests/real/test_workflows_under_act.py", "tests/real/confinement/")


def files(*pathspecs):
    """Return the matching files of the work tree, committed or not, without the ignored ones."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *pathspecs]
    names = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.split("\0")
    return sorted({name for name in names if (ROOT / name).is_file()})


def tests_of(group):
    return [f"tests/real/{name}" for name in group["tests"]]


def pathspecs_of(group):
    return [*tests_of(group), *(f".ci/tools/{tool}.sh" for tool in group["tools"]), *group["covers"]]


def digest(group):
    contents = {name: hashlib.sha256((ROOT / name).read_bytes()).hexdigest() for name in files(*pathspecs_of(group))}
    return hashlib.sha256(json.dumps([group, contents]).encode()).hexdigest()


def run(tests, tools):
    """Return the files with a test that did not pass."""
    for tool in sorted(tools):
        subprocess.run(["bash", f".ci/tools/{tool}.sh", ROOT / ".tools"], cwd=ROOT, check=True)
    pytest = [sys.executable, "-m", "pytest", "-n", "2", "--dist", "worksteal", "--durations", "10"]
    isolated = [test for test in tests if test.startswith(ISOLATED)]
    others = [test for test in tests if test not in isolated]
    failed = set()
    for prefix, part in (([".ci/loopback-only"], isolated), ([], others)):
        with tempfile.TemporaryDirectory() as cache:
            status = part and subprocess.call([*prefix, *pytest, "-o", f"cache_dir={cache}", *part], cwd=ROOT)
            listing = Path(cache, "v/cache/lastfailed")
            # With any other status than 1, pytest may not have run every test.
            names = json.loads(listing.read_text()) if status == 1 and listing.exists() else part if status else []
            failed |= {name.partition("::")[0] for name in names}
    return failed


def main():
    groups = tomllib.loads((ROOT / GROUPS).read_text())
    parser = argparse.ArgumentParser(description="Run the tests of the named groups, or of all, and record the pass.")
    parser.add_argument("names", nargs="*", metavar="GROUP", help=", ".join(groups))
    parser.add_argument("--changed", action="store_true", help="Leave out the unchanged groups, and record nothing.")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in groups]:
        parser.error(f"There is no group {unknown[0]}. Choose from {', '.join(groups)}.")

    passed = json.loads((ROOT / PASSED).read_text()) if (ROOT / PASSED).exists() else {}
    # Before the tests, so that a file that is edited while they run does not count as tested.
    digests = {name: digest(groups[name]) for name in options.names or groups}
    chosen = [name for name in digests if not (options.changed and passed.get(name) == digests[name])]
    print(f"Groups to run: {', '.join(chosen) or 'none'}.", flush=True)

    skipped = {test for name, group in groups.items() if name not in chosen for test in tests_of(group)}
    tests = [test for test in files(":(glob)tests/real/**/test_*.py") if test not in skipped]
    failed = run(tests, {"bubblewrap", *(tool for name in chosen for tool in groups[name]["tools"])})
    if not options.changed:
        passed |= {name: value for name, value in digests.items() if failed.isdisjoint(tests_of(groups[name]))}
        recorded = {name: value for name, value in passed.items() if name in groups}
        (ROOT / PASSED).write_text(json.dumps(recorded, indent=2, sort_keys=True) + "\n")
        print(f"Commit {PASSED}, so that CI skips these groups until their files change.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
