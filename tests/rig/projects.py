"""A small Python project and a small Node project, and the conversation that both must get through."""

from dataclasses import dataclass

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.github import stories


@dataclass(frozen=True)
class Project:
    # Each a pattern with {name}: a function, its test, and the command that runs that test.
    source_path: str
    source: str
    test_path: str
    test: str
    assertion: str
    verify: str

    def code(self, name, factor):
        return writes(self.source_path.format(name=name), self.source.format(name=name, factor=factor))

    def tests(self, name, factor):
        """With no factor, the test asserts nothing."""
        body = self.assertion.format(name=name, result=5 * factor) if factor else f"{name}(5)"
        return writes(self.test_path.format(name=name), self.test.format(name=name, body=body))

    def files(self, name, factor):
        """A function and its test, by path."""
        test = self.test.format(name=name, body=self.assertion.format(name=name, result=5 * factor))
        source = self.source.format(name=name, factor=factor)
        return {self.source_path.format(name=name): source, self.test_path.format(name=name): test}

    def report(self, name, **fields):
        return says(outcome="done", summary=f"Made {name} work.", verify=self.verify.format(name=name), **fields)

    def story(self, name, factor, **fields):
        return self.code(name, factor), self.tests(name, factor), self.report(name, **fields)


PYTHON = Project(
    "{name}.py",
    "def {name}(n):\n    return n * {factor}\n",
    "tests/test_{name}.py",
    "import unittest\nfrom {name} import {name}\n\nclass Test(unittest.TestCase):\n"
    "    def test_{name}(self):\n        {body}\n",
    "self.assertEqual({name}(5), {result})",
    "python -S -m unittest tests/test_{name}.py",
)
NODE = Project(
    "{name}.mjs",
    "export const {name} = (n) => n * {factor};\n",
    "test/{name}.test.mjs",
    "import test from 'node:test';\nimport assert from 'node:assert';\nimport {{ {name} }} from '../{name}.mjs';\n\n"
    "test('{name}', () => {{\n  {body};\n}});\n",
    "assert.equal({name}(5), {result})",
    "node --test test/{name}.test.mjs",
)


def show_regression_and_review(github, agent, project):
    """The gate runs none of the tests, so only the proofs can show that the second story breaks the first."""
    shots = 'cmd = "echo picture > home.png"\nkeep = ["*.png"]'
    github.configure(gates=f"[quality_gates.browser]\n{shots}")
    # The test that the fix empties is the base's. One that Ralph had added could go without a word.
    github.push(project.files("same", 1))
    agent.once("story", *project.story("double", 2), story="US-001")
    agent.once("story", project.code("double", 7), *project.story("triple", 3), story="US-002")
    agent.once("story", project.code("double", 2), story="US-001")
    missed = {"title": "Multiply by four", "criteria": ["quadruple(5) is 20"]}
    agent.once("review", says(summary="One is missing.", unmet=[missed]))
    emptied = project.tests("same", None)
    agent.always("story", emptied, *project.story("quadruple", 4, weakening_reason="It is covered elsewhere."))
    issue = github.open_issue(stories(2) + "\n## Also\n\nA way to multiply by four.\n")

    github.run_until_idle(sweeps=1)

    assert agent.calls[:4] == ["story US-001", "story US-002", "story US-001", "review"]
    assert "A later change broke this story" in agent.prompts[2]
    assert "multiply by four" in agent.prompts[3] and "tests still pass if `double`" in agent.prompts[3]
    assert "quadruple(5) is 20" in agent.prompts[4]
    assert issue.status == "ready"
    body = issue.pull_request.body
    assert (body.count("✅ proven"), body.count("⚠️ proven, with 1 warning"), body.count("[1 kept file](")) == (1, 2, 3)
    first = next(line for line in body.splitlines() if line.startswith("| **US-001**"))
    assert first.count("/commit/") == 2
    assert "Every story's command passed again" in body
    order = ["## Summary", "removed every assertion from", "It is covered elsewhere.", "| Story |", "**Cost:**"]
    assert sorted(order, key=body.index) == order
