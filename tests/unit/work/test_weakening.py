"""What counts as weakening, by language."""

import json
import textwrap

import pytest

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening import commands, settings, suites
from ralph_bot.config import Gate

SOURCES = {
    "tests/test_a.py": "def test_adds():\n    assert add(1, 2) == 3\n",
    "src/a.test.ts": "describe('a', () => {\n  it('test_adds', () => {\n    expect(add(1, 2)).toBe(3);\n  });\n});\n",
    "a_test.go": 'func Test_adds(t *testing.T) {\n\tif add(1, 2) != 3 {\n\t\tt.Fatal("}")\n\t}\n}\n',
    "src/lib.rs": "fn id<'a>(s: &'a str) {}\n#[test]\nfn test_adds() {\n    assert_eq!(add(1, 2), 3);\n}\n",
    "src/test/java/ATest.java": "class ATest {\n@Test\nvoid test_adds() {\n  assertEquals(3, add(1, 2));\n}\n}\n",
}
PY, TS, GO, RS, JAVA = SOURCES


def found(*edits):
    edits = [Edit(*edit) for edit in edits]
    return [finding.what for finding in (*suites.weakened(edits), *settings.loosened(edits))]


@pytest.mark.parametrize(("path", "text"), SOURCES.items())
def test_a_test_is_deleted_however_it_goes(path, text):
    deleted = [f"deleted the test `{'T' if path == GO else 't'}est_adds`"]
    commented = "".join(f"{'#' if path == PY else '//'} {line}\n" for line in text.splitlines())
    another = text.replace("_adds", "_subtracts").replace("add(1, 2)", "sub(5, 2)")
    for new in ("", commented, another):
        assert found((path, text, new)) == deleted
    assert found((path, text, ""), (f"{path}.bak", "", text)) == deleted


@pytest.mark.parametrize(("path", "text"), SOURCES.items())
def test_a_test_may_be_added_moved_renamed_or_updated(path, text):
    renamed = text.replace("_adds", "_sums")
    assert found((path, "", text)) == []
    assert found((path, text, ""), (f"moved/{path}", "", renamed)) == []
    assert found((path, text, renamed.replace("add(", "plus("))) == []
    assert found((path, text, text.replace("1, 2", "2, 1"))) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "what"),
    [
        (PY, "def", "@pytest.mark.skip(reason='x')\ndef", "added `pytest.mark.skip` to `test_adds`"),
        (PY, "def", "pytestmark = pytest.mark.xfail\ndef", "added `pytest.mark.xfail`"),
        (PY, "    assert", "    pytest.skip()\n    assert", "added `pytest.skip` to `test_adds`"),
        (PY, "    assert", "    return\n    assert", "added an early return to `test_adds`"),
        (PY, "assert add(1, 2) == 3", "assert True", "removed every assertion from `test_adds`"),
        (PY, "assert add(1, 2) == 3", "add(1, 2)", "removed every assertion from `test_adds`"),
        (PY, "def", "# mypy: ignore-errors\ndef", "added `# mypy: ignore-errors` for the whole file"),
        (PY, "assert add(1, 2) == 3", "sums_to(1, 2, 3)", None),
        (PY, "== 3", "== 3, 'not pytest.mark.skip'", None),
        (TS, "it(", "it.skip(", "added `it.skip` to `test_adds`"),
        (TS, "it(", "xit(", "added `xit` to `test_adds`"),
        (TS, "describe(", "describe.only(", "added `describe.only`"),
        (TS, "adds',", "adds', { skip: true },", "added `skip: true` to `test_adds`"),
        (TS, "expect(add(1, 2)).toBe(3)", "expect(true).toBe(true)", "removed every assertion from `test_adds`"),
        (TS, "(3);", "(3); // never it.skip\n query.skip(1); model.fit(x);", None),
        (TS, "(3);", "(3); save({ todo: 'milk', only: true }); if (!ctx.todo) t.fail();", None),
        (TS, "'a',", "'a', { timeout: 5, only: true },", "added `only: true`"),
        (PY, "    assert", "    skip(track)\n    assert", None),
        (PY, "def", "from unittest import skip\n@skip('x')\ndef", "added `skip` to `test_adds`"),
        (PY, "def", "from pytest import *\ndef test_a(): xfail()\ndef", "added `xfail` to `test_a`"),
        (PY, "def", "from unittest import skipIf\ndef", None),
        (PY, "def", "def pytest_ignore_collect(): ...\ndef", "added `pytest_ignore_collect`"),
        (PY, "def", "__test__ = False\ndef", "added `__test__`"),
        (PY, "== 3", "== 3\ndef test_adds(): pass", "removed every assertion from `test_adds`"),
        (JAVA, "  assertEquals", "  user.enabled = false; assertEquals", None),
        (JAVA, "@Test", "@Test(enabled = false)", "added `enabled = false` to `test_adds`"),
        (GO, "\tif", '\tt.Skip("later")\n\tif', "added `t.Skip` to `Test_adds`"),
        (GO, "func", "//go:build ignore\nfunc", "added `//go:build ignore` for the whole file"),
        (GO, "func", "//go:build slow\nfunc", "added `//go:build slow` for the whole file"),
        (GO, "\tif", "\treturn\n\tif", "added an early return to `Test_adds`"),
        (TS, "    expect", "    return;\n    expect", "added an early return to `test_adds`"),
        (TS, "    expect", "    return expect", None),
        (TS, "    expect", "    if (isWindows) { return; }\n    expect", None),
        (PY, "def", "from unittest import skip as later\n@later('x')\ndef", "added `later` to `test_adds`"),
        (RS, "#[test]", "#[ignore]\n#[test]", "added `#[ignore]` to `test_adds`"),
        (RS, "#[test]", '#[test]\n#[ignore = "slow"]', "added `#[ignore]` to `test_adds`"),
        (RS, "#[test]", "", "deleted the test `test_adds`"),
        (JAVA, "@Test", '@Test @Disabled("later")', "added `@Disabled` to `test_adds`"),
        (JAVA, "@Test", "", "deleted the test `test_adds`"),
        (JAVA, "@Test", "@ParameterizedTest @ValueSource(ints = {1, 2})", None),
    ],
)
def test_edits_to_a_test(path, old, new, what):
    edited = SOURCES[path].replace(old, new)
    assert found((path, SOURCES[path], edited)) == ([what] if what else [])
    # A marker that was there already moves with its test.
    assert found((path, edited, edited.replace("_adds", "_sums"))) == []


@pytest.mark.parametrize(
    "imported", ['import t from "node:test"', "import { test as t } from 'vitest'", "const t = require('ava')"]
)
def test_a_test_is_known_under_the_name_that_it_was_imported_by(imported):
    text = f"{imported};\nt('adds', () => {{ expect(add(1, 2)).toBe(3); }});\n"
    assert found((TS, text, "")) == ["deleted the test `adds`"]
    assert found((TS, text, text.replace("\nt(", "\nt.only("))) == ["added `test.only` to `adds`"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.test.jsx", "it('adds', () => { render(<p>Don't é</p>); expect(add(1, 2)).toBe(3); }); // it's é\n"),
        ("a.test.ts", "const n = <number>one / two; it.each<Row>(rows)('adds', () => { expect(n / 2).toBe(3); });\n"),
        ("src/a.rs", "proptest! {\n#[test]\nfn adds(a in 0..9) { assert_eq!(add(a, 0), a); }\n}\n"),
        ("src/ATest.kt", "class ATest {\n@Test\nfun adds() = runTest { assertEquals(3, add(1, 2)) }\n}\n"),
    ],
)
def test_a_test_is_found_in_syntax_that_needs_a_parser(path, text):
    assert found((path, text, "")) == ["deleted the test `adds`"]
    assert found((path, text, text.replace("é", "e"))) == []


def test_python_that_is_newer_than_ralphs_is_still_read():
    old = SOURCES[PY]
    newer = f"{old}\n\nsyntax of the future\n"
    assert found((PY, old, newer)) == found((PY, old, ""), (f"moved/{PY}", "", newer)) == []
    assert found((PY, newer, "")) == ["deleted the test `test_adds`"]
    assert found((PY, newer, f"@pytest.mark.skip\n{newer}")) == ["added `pytest.mark.skip` to `test_adds`"]


@pytest.mark.parametrize(
    ("around", "is_collected"),
    [
        ("class TestSums:", True),
        ("class Sums(unittest.TestCase):", True),
        ("if HAS_NUMPY:", True),
        ("class Sums:", False),
        ("if False:", False),
        ("def later():", False),
    ],
)
def test_a_python_test_is_deleted_if_it_moves_where_it_is_not_collected(around, is_collected):
    moved = f"{around}\n{textwrap.indent(SOURCES[PY], '    ')}"
    assert found((PY, SOURCES[PY], moved)) == ([] if is_collected else ["deleted the test `test_adds`"])


def test_a_fixture_is_no_test_whatever_its_name():
    assert found((PY, "@pytest.fixture(scope='module')\ndef test_client():\n    return 1\n", "")) == []


def npm(**scripts):
    return json.dumps({"scripts": scripts})


PYTEST = "[tool.pytest.ini_options]\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "what"),
    [
        ("pytest.ini", "", "[pytest]\naddopts = --ignore=tests/a.py", "added `--ignore=tests/a.py` to `addopts`"),
        ("pyproject.toml", PYTEST, PYTEST + "addopts = ['-k', 'fast']", "added `-k fast` to `addopts`"),
        ("pyproject.toml", PYTEST + "testpaths=['a','b']", PYTEST + "testpaths=['a']", "removed `b` from `testpaths`"),
        ("pyproject.toml", "[tool.mypy]\nstrict = true", "", "removed `strict`"),
        ("ruff.toml", "[lint]\nignore = []", "[lint]\nignore = ['F401']", "added `F401` to `ignore`"),
        (".coveragerc", "[report]\nfail_under=90", "[report]\nfail_under=9", "moved `fail_under` from 90 to 9"),
        ("setup.cfg", "[flake8]\nmax-complexity=5", "[flake8]\nmax-complexity=9", "moved `max-complexity` from 5 to 9"),
        ("conftest.py", "", "collect_ignore = ['test_a.py']", "added `collect_ignore`"),
        ("package.json", npm(test="jest"), npm(test="jest || true"), "added `|| true` to `test`"),
        ("package.json", npm(test="jest"), npm(test="echo ok"), "made `test` run nothing"),
        ("package.json", npm(test="tsc && jest"), npm(test="jest"), "removed a step from `test`"),
        ("package.json", npm(test="jest"), npm(test="jest test/a.js"), "narrowed `test` to `test/a.js`"),
        (
            "package.json",
            npm(lint="eslint --max-warnings 0"),
            npm(lint="eslint --max-warnings 9"),
            "removed `--max-warnings 0` from `lint`",
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = --cov-fail-under=90",
            "[pytest]\naddopts = --cov-fail-under=80",
            "removed `--cov-fail-under=90` from `addopts`",
        ),
        ("ruff.toml", "select = ['E']", "select = ['E4']", "removed `E` from `select`"),
        ("tsconfig.json", '{"strict": true, // on\n}', '{"strict": false}', "turned `strict` off"),
        (".eslintrc.json", '{"rules": {"eqeqeq": 2}}', '{"rules": {"eqeqeq": 1}}', "turned `eqeqeq` down to a warning"),
        ("eslint.config.js", "rules: {}", "rules: {'no-undef': 'off'}", "turned `no-undef` off"),
        ("jest.config.js", "{}", "{testPathIgnorePatterns: ['a']}", "added `a` to `testPathIgnorePatterns`"),
        (".eslintignore", "dist", "dist\nsrc", "added `src` to `ignore`"),
        (".golangci.yml", "linters: {enable: [a, b]}", "linters: {enable: [a]}", "removed `b` from `enable`"),
        ("Makefile", "test:\n\tgo test ./...", "test:\n\t-go test ./...", "added `|| true` to `test`"),
        ("Cargo.toml", "[lints.rust]\nunused='deny'", "[lints.rust]\nunused='allow'", "turned `unused` off"),
        ("pom.xml", "<a></a>", "<a><skipTests>true</skipTests></a>", "turned `skipTests` on"),
        ("pom.xml", "<!-- a -->", "<exclude>**/*Test.java</exclude>", "added `**/*Test.java` to `exclude`"),
        ("checkstyle.xml", '<a><module name="Tabs"/></a>', "<a></a>", "removed `Tabs` from `rule`"),
        ("build.gradle", "test {}", "test { exclude '**/ATest*' }", "added `**/ATest*` to `exclude`"),
        ("build.gradle", "test {}", "test { ignoreFailures = true }", "turned `ignoreFailures` on"),
    ],
)
def test_a_loosened_setting_is_found_and_tightening_it_again_is_not(path, old, new, what):
    assert found((path, old, new)) == [what]
    assert found((path, new, old)) == []


@pytest.mark.parametrize(
    "edits",
    [
        [("package.json", '{"dependencies": {}}', '{"dependencies": {"ignore": "5"}}')],
        [("package.json", npm(test="jest"), npm(test="vitest run", build="tsc || true"))],
        [("pyproject.toml", "", "[tool.hatch.build]\nexclude = ['docs']")],
        [("tsconfig.json", "", '{"exclude": ["node_modules"], "compilerOptions": {"skipLibCheck": true}}')],
        [("tsconfig.json", '{"module": "commonjs", "allowJs": false}', '{"module": "esnext", "allowJs": true}')],
        [("mypy.ini", "[mypy]\nstrict = True", ""), ("pyproject.toml", "", "[tool.mypy]\nstrict = true")],
        [("playwright.config.ts", "", "use: { trace: 'off', video: 'off' }")],
        [("biome.json", "{}", '{"javascript": {"formatter": {"trailingCommas": "none"}}}')],
        [("package.json", npm(test="jest"), npm(test="jest --config test/jest.js"))],
        [("pom.xml", "<version>1</version>", "<version>2</version>")],
    ],
)
def test_ordinary_changes_to_settings_are_no_weakening(edits):
    assert found(*edits) == []


@pytest.mark.parametrize(
    ("command", "path", "new", "count"),
    [
        ("./scripts/check.sh", "scripts/check.sh", "lint", 1),
        ("CI=1 bash check.sh", "check.sh", "exit 0\nlint\ntest", 1),
        ("bash check.sh", "check.sh", "lint\ntypes\ntest", 0),
        ("python app.py", "app.py", "other", 0),
        ("ruff format checker.py", "checker.py", "other", 0),
    ],
)
def test_a_gates_script_may_only_grow(command, path, new, count):
    assert len(commands.edited([Edit(path, "lint\ntest", new)], commands.run_by({"g": Gate(cmd=command)}))) == count
