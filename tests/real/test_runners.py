"""Each test runner's real report or output is read, with no package added to the project."""

import json

import pytest

from ralph_bot.attempt.test_run import run_tests
from ralph_bot.config import Gate
from tests.rig import ROOT
from tests.rig.bench import Bench

TOOLS = ROOT / ".tools/runners"
PYTHON = """import unittest
class Sums(unittest.TestCase):
    def test_good(self):
        "It has a docstring, and prints."
        print("noise", flush=True)
    def test_bad(self):
        self.assertEqual(1, 2)
    @unittest.skip("no")
    def test_later(self): ...
"""
SCRIPT = """describe('sums', () => {
  it('good', () => {});
  it('bad', () => { throw new Error('wrong'); });
  it.skip('later', () => {});
});
"""
GO = """package sums
import "testing"
func TestGood(t *testing.T) { t.Run("part", func(t *testing.T) {}) }
func TestBad(t *testing.T) { t.Fatal("wrong") }
func TestLater(t *testing.T) { t.Skip() }
"""
RUST = """#[cfg(test)]
mod tests {
    #[test] fn good() {}
    #[test] fn bad() { panic!() }
    #[test] #[ignore] fn later() {}
}
"""
SCRIPTS = {"test": "echo é && jest", "unit": "vitest run --globals", "spec": "mocha", "own": "node --test"}
SCRIPTS |= {
    "json": "jest --json --outputFile=own.json",
    "xml": "vitest run --globals --reporter=junit --outputFile=own.xml",
}
IN_PYTHON, MISSING_IN_PYTHON = ("tests/test_sums.py", PYTHON), "import nowhere\n"
IN_SCRIPT, MISSING_IN_SCRIPT = ("test/sums.test.js", SCRIPT), "require('./nowhere');\n"
IN_NODE = ("test/sums.test.js", "const { describe, it } = require('node:test');\n" + SCRIPT)


@pytest.mark.parametrize(
    ("command", "file", "unloadable"),
    [
        ("pytest -q", IN_PYTHON, MISSING_IN_PYTHON),
        ("pytest -q -k good && pytest -q -k 'not good'", IN_PYTHON, MISSING_IN_PYTHON),
        ("echo é€; python -m unittest discover -q -s tests", IN_PYTHON, MISSING_IN_PYTHON),
        ("pytest -q --junitxml own.xml", IN_PYTHON, MISSING_IN_PYTHON),
        ("npm run json", IN_SCRIPT, MISSING_IN_SCRIPT),
        ("npm run xml", IN_SCRIPT, "import './nowhere';\n"),
        ("go test -C . -json ./...", ("sums_test.go", GO), "nowhere\n"),
        ("npx jest test/sums", IN_SCRIPT, MISSING_IN_SCRIPT),
        ("npm test", IN_SCRIPT, MISSING_IN_SCRIPT),
        ("npm run unit -- test/sums.test.js", IN_SCRIPT, "import './nowhere';\n"),
        ("npm run spec", IN_SCRIPT, MISSING_IN_SCRIPT),
        ("npm run own", IN_NODE, MISSING_IN_SCRIPT),
        ("cd test && node sums.test.js", IN_NODE, MISSING_IN_SCRIPT),
        ("go test ./...", ("sums_test.go", GO), "nowhere\n"),
        ("cargo test --offline", ("src/lib.rs", RUST), "use nowhere::*;\n"),
    ],
)
def test_each_test_is_listed_and_a_file_that_does_not_load_is_told_apart(tmp_path, command, file, unloadable):
    bench = Bench(tmp_path).with_toolchains()
    path, text = file
    projects = {
        "package.json": json.dumps({"scripts": SCRIPTS}),
        "go.mod": "module sums\n",
        "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
    }
    bench.commit({**projects, path: text})
    (bench.path / "node_modules").symlink_to(TOOLS / "node_modules")

    run = run_tests(bench.context(), Gate(cmd=command, timeout=200))
    endings = {test.declared_name.lower().removeprefix("test").strip("_"): test.ending.name for test in run.tests}
    assert endings == {"good": "PASSED", "bad": "FAILED", "later": "SKIPPED"}, run.result.output
    assert (run.ran_tests, run.has_load_error, run.result.passed) == (True, False, False)
    assert "bad" in run.result.output.lower()
    assert "written to /" not in run.result.output

    (bench.path / path).write_text(unloadable + text)
    assert run_tests(bench.context(), Gate(cmd=command, timeout=200)).has_load_error
