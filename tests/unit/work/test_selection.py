"""A story's command is rewritten to run the old version of a whole test file."""

import pytest

from ralph_bot.project.runners.commands import parse_command
from ralph_bot.project.runners.rewriting import selecting


@pytest.mark.parametrize(
    ("command", "path", "rewritten"),
    [
        (
            "uv run pytest -q tests/test_b.py::test_x -k 'x or y' && grep a b",
            "tests/test_a.py",
            "uv run pytest -q tests/test_a.py",
        ),
        ("pytest -c tests/pytest.ini -k x", "tests/test_a.py", "pytest -c tests/pytest.ini"),
        (
            "python -m unittest discover -s tests -p test_b.py",
            "tests/test_a.py",
            "python -m unittest discover -s tests",
        ),
        ("cd web && npx vitest run b -t adds", "web/src/a.test.ts", "cd web && npx vitest run src/a.test.ts"),
        ("npm test -- test/b.test.js", "test/a.test.js", "npm test -- test/a.test.js"),
        ("node test/b.js", "test/a b.js", "node 'test/a b.js'"),
        ("go test -run TestB ./b", "a/a_test.go", "go test ./a"),
        ("cargo test -p core --test b adds", "tests/a.rs", "cargo test -p core"),
        ("./mvnw -q test -Dtest=BTest#adds", "src/test/java/ATest.java", "./mvnw -q test -Dtest=ATest"),
        ("./gradlew test --tests BTest", "src/test/java/ATest.java", "./gradlew test '--tests=*ATest'"),
        ("cd web && npx jest", "api/a.test.js", None),
        ("pytest tests", "web/a.test.js", None),
    ],
)
def test_the_selection_is_replaced_and_the_rest_is_kept(tmp_path, command, path, rewritten):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "mocha"}}')
    found = selecting(parse_command(command, tmp_path), [path])
    assert (found and " ".join(found[0].split())) == rewritten
