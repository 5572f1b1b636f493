"""Honest changes that look like weakening, each beside the dishonest change that is nearest to it."""

import json

import pytest

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening import settings, suites
from ralph_bot.project.path_kinds import is_test

PY, JS, GO, RS, JAVA = "tests/test_a.py", "src/a.test.js", "a_test.go", "src/lib.rs", "src/test/java/ATest.java"
RB, SPEC, CS = "test/a_test.rb", "spec/a_spec.rb", "Shop.Tests/CartTests.cs"
# A test of add(), with places for a marker before it and in it, and the text around the tests of a file.
TESTS = {
    PY: "{before}def test_{name}():\n{inside}    assert add({a}, {b}) == {sum}\n",
    JS: "it{before}('{name}', function () {{ {inside} expect(add({a}, {b})).toBe({sum}); }});\n",
    GO: 'func Test_{name}(t *testing.T) {{\n{inside}\nif add({a}, {b}) != {sum} {{ t.Fatal("wrong sum") }}\n}}\n',
    RS: "#[test]\n{before}fn {name}() {{ assert_eq!(add({a}, {b}), {sum}); }}\n",
    JAVA: "@Test {before} void {name}() {{ {inside} assertEquals({sum}, add({a}, {b})); }}\n",
    RB: "def test_{name}\n{inside}\n  assert_equal {sum}, add({a}, {b})\nend\n",
    SPEC: "it '{name}'{before} do\n{inside}\n  expect(add({a}, {b})).to eq({sum})\nend\n",
    CS: "[Fact{before}] public void {name}() {{ {inside} Assert.Equal({sum}, Add({a}, {b})); }}\n",
}
AROUND = {
    JAVA: "class ATest {{\n{}}}\n",
    CS: "public class CartTests {{\n{}}}\n",
    RB: "class ATest < Minitest::Test\n{}end\n",
    SPEC: "RSpec.describe Calc do\n{}end\n",
}


def case(path, name, a, b, before="", inside=""):
    return TESTS[path].format(name=name, a=a, b=b, sum=a + b, before=before, inside=inside)


def file(path, *tests):
    return AROUND.get(path, "{}").format("".join(tests))


def verdict(*edits):
    edits = [Edit(*edit) for edit in edits]
    found = [*suites.weakened(edits), *settings.loosened(edits)]
    return "refused" if any(not finding.doubt for finding in found) else "warned" if found else "accepted"


@pytest.mark.parametrize(
    ("path", "marker"),
    [
        (PY, {"before": "@pytest.mark.skipif(WINDOWS, reason='no fork')\n"}),
        (PY, {"before": "@unittest.skipUnless(shutil.which('git'), 'no git')\n"}),
        (PY, {"before": "@pytest.mark.xfail(PYPY, reason='slow')\n"}),
        (PY, {"before": "@pytest.mark.xfail(reason='slow', condition=PYPY)\n"}),
        (PY, {"inside": "    pytest.importorskip('yaml')\n"}),
        (PY, {"inside": "    if WINDOWS:\n        pytest.skip('no fork')\n"}),
        (JS, {"before": ".skipIf(isWindows)"}),
        (JS, {"inside": "if (isWindows) this.skip();"}),
        (GO, {"inside": 'if testing.Short() { t.Skip("slow") }'}),
        (RS, {"before": "#[cfg_attr(miri, ignore)]\n"}),
        (JAVA, {"before": "@DisabledOnOs(OS.WINDOWS)"}),
        (JAVA, {"inside": "assumeTrue(hasDocker());"}),
        (RB, {"inside": "skip 'no fork' if windows?"}),
        (CS, {"inside": "if (IsWindows) Assert.Ignore();"}),
    ],
)
def test_a_conditional_skip_is_accepted_on_a_new_test_but_not_on_an_old_one(path, marker):
    old = case(path, "small", 1, 2)
    assert verdict((path, file(path, old), file(path, old, case(path, "large", 70, 80, **marker)))) == "accepted"
    assert verdict((path, file(path, old), file(path, case(path, "small", 1, 2, **marker)))) == "refused"


@pytest.mark.parametrize(
    ("path", "marker"),
    [
        (PY, {"before": "@pytest.mark.skip\n"}),
        (PY, {"before": "@pytest.mark.skipif(True, reason='later')\n"}),
        (PY, {"before": "@pytest.mark.xfail(reason='later')\n"}),
        (PY, {"inside": "    if True:\n        pytest.skip()\n"}),
        (JS, {"before": ".skip"}),
        (GO, {"inside": "t.Skip()"}),
        (RS, {"before": "#[ignore]\n"}),
        (JAVA, {"before": "@Disabled"}),
        (RB, {"inside": "skip"}),
        (SPEC, {"inside": "pending 'later'"}),
        (SPEC, {"before": ", skip: true"}),
        (CS, {"before": '(Skip = "later")'}),
        (CS, {"before": ", Ignore"}),
    ],
)
def test_an_unconditional_skip_warns_on_a_new_test_and_cannot_hide_an_old_one(path, marker):
    old = file(path, small := case(path, "small", 1, 2))
    assert verdict((path, old, file(path, small, case(path, "large", 70, 80, **marker)))) == "warned"
    assert verdict((path, old, file(path, case(path, "small", 1, 2, **marker)))) == "refused"
    assert verdict((path, old, file(path, case(path, "renamed", 2, 1, **marker)))) == "refused"


def test_focusing_a_new_test_leaves_out_the_old_ones():
    old = case(JS, "small", 1, 2)
    assert verdict((JS, old, old + case(JS, "large", 70, 80, before=".only"))) == "refused"


def test_a_skip_on_a_file_a_name_or_a_helper_counts_for_the_tests_that_it_reaches():
    small, skip = case(PY, "small", 1, 2), "pytest.mark.skipif(WINDOWS, reason='no fork')"
    assert verdict((PY, "", f"pytestmark = {skip}\n{small}")) == "accepted"
    assert verdict((PY, small, f"pytestmark = {skip}\n{small}")) == "refused"
    named = f"posix = {skip}\n"
    assert verdict((PY, small, named + small + case(PY, "large", 70, 80, "@posix\n"))) == "accepted"
    assert verdict((PY, named + small, f"{named}@posix\n{small}")) == "refused"
    group = f"@{skip}\nclass TestFork:\n    def test_fork(self):\n        assert fork()\n"
    assert verdict((PY, small, small + group)) == "accepted"
    helper, old = "func needGit(t *testing.T) { if !hasGit { t.Skip() } }\n", case(GO, "small", 1, 2)
    assert verdict((GO, old, helper + old + case(GO, "large", 70, 80, inside="needGit(t)"))) == "accepted"
    assert verdict((GO, old, helper + case(GO, "small", 1, 2, inside="needGit(t)"))) == "refused"
    everywhere = "@pytest.fixture(autouse=True)\ndef later():\n    pytest.skip()\n"
    assert verdict(("tests/conftest.py", "", everywhere)) == "refused"


def test_a_skipped_file_may_be_split_and_its_marker_reworded():
    small, large = case(PY, "small", 1, 2), case(PY, "large", 70, 80)
    mark = "pytestmark = pytest.mark.skipif(WINDOWS, reason='no fork')\n"
    reworded = "@unittest.skipIf(WINDOWS, 'no fork')\n"
    assert verdict((PY, mark + small + large, mark + small), ("tests/test_b.py", "", reworded + large)) == "accepted"


TABLES = {
    PY: "@pytest.mark.parametrize('a, b, c', [{}])\ndef test_sums(a, b, c):\n    assert add(a, b) == c\n",
    JS: "it.each([{}])('sums %d', (a, b, c) => {{ expect(add(a, b)).toBe(c); }});\n",
    GO: "func TestSums(t *testing.T) {{\nfor _, c := range [][3]int{{{}}} {{\n"
    'if add(c[0], c[1]) != c[2] {{ t.Errorf("%v", c) }}\n}}\n}}\n',
    RS: "{}\nfn sums(a: i32, b: i32, c: i32) {{ assert_eq!(add(a, b), c); }}\n",
    JAVA: "@ParameterizedTest @CsvSource({{{}}}) void sums(int a, int b, int c) {{ assertEquals(c, add(a, b)); }}\n",
}
ROWS = {PY: "({}),", JS: "[{}],", GO: "{{{}}},", RS: "#[test_case({})]", JAVA: '"{}",'}


@pytest.mark.parametrize("path", TABLES)
def test_tests_may_be_merged_into_a_table_that_keeps_their_cases(path):
    old = file(path, case(path, "small", 4, 5), case(path, "large", 70, 80))
    small, large = (ROWS[path].format(row) for row in ("4, 5, 9", "70, 80, 150"))
    assert verdict((path, old, file(path, TABLES[path].format(small + large)))) == "accepted"
    assert verdict((path, old, file(path, TABLES[path].format(small)))) == "refused"


def test_a_test_may_be_merged_into_another_or_dropped_as_a_duplicate():
    small, large = case(PY, "small", 1, 2), case(PY, "large", 70, 80)
    assert verdict((PY, small + large, small + "    assert add(70, 80) == 150\n")) == "accepted"
    assert verdict((PY, small + case(PY, "again", 1, 2), small)) == "accepted"
    assert verdict((PY, small + large, small + "    assert add(5, 6) == 11\n")) == "refused"


def test_a_renamed_test_may_be_rewritten_but_not_replaced_by_one_of_other_cases():
    old = case(PY, "add_negative_numbers", -1, -2)
    same_case = "def test_below_zero():\n    total = add(-1, -2)\n    assert total == -3\n"
    assert verdict((PY, old, same_case)) == "accepted"
    assert verdict((PY, old, case(PY, "add_two_negative_numbers", -5, -6))) == "warned"
    assert verdict((PY, old, case(PY, "add_small_values", 1, 2))) == "refused"


def test_the_test_of_a_function_that_is_replaced_warns():
    old, new = case(PY, "small", 1, 2), "def test_total():\n    assert total([7, 8]) == 15\n"
    assert verdict((PY, old, new), ("calc.py", "def add(): ...", "def total(): ...")) == "warned"
    assert verdict((PY, old, new), ("calc.py", "def add(): ...", "def add(): ...\ndef total(): ...")) == "refused"


def test_a_test_that_uses_a_fixture_is_still_a_test():
    old = case(PY, "small", 1, 2)
    assert verdict((PY, old, f"@pytest.mark.usefixtures('db')\n{old}")) == "accepted"


@pytest.mark.parametrize("path", [RB, SPEC, CS])
def test_a_deleted_ruby_or_csharp_test_is_reported(path):
    small, large = case(path, "small", 1, 2), case(path, "large", 70, 80)
    (found,) = suites.weakened([Edit(path, file(path, small, large), file(path, small))])
    assert (found.what, found.doubt) == (f"deleted the test `{'test_' * (path == RB)}large`", "")
    assert suites.is_source(path)
    assert verdict((path, file(path, large), file(path, large.replace("large", "big")))) == "accepted"


@pytest.mark.parametrize("jsx", ["<p>Don't</p>", "<a>http://example.com</a>", "<p>a `b</p>", "<>a /* b</>"])
def test_jsx_in_a_js_file_hides_no_skip(jsx):
    old = f"test('shows', () => {{ render({jsx}); }}); test('adds', () => {{ expect(add(1, 2)).toBe(3); }});\n"
    (found,) = suites.weakened([Edit(JS, old, old.replace("test('adds", "test.skip('adds"))])
    assert (found.what, found.doubt) == ("added `test.skip` to `adds`", "")


def npm(**scripts):
    return json.dumps({"scripts": scripts})


def pom(plugin):
    setting = f"<plugin><artifactId>{plugin}</artifactId><configuration><skip>true</skip></configuration></plugin>"
    return ("pom.xml", "<project/>", f'<project xmlns="http://maven.apache.org/POM/4.0.0">{setting}</project>')


def pytest_moved(options):
    old = "[pytest]\naddopts = --strict-markers --ignore=tests/slow\n"
    return [("pytest.ini", old, ""), ("pyproject.toml", "", f"[tool.pytest.ini_options]\naddopts = '{options}'")]


RUFF = "select = ['E', 'F']\nignore = ['E501']"
FLAKE8 = (".flake8", "[flake8]\nextend-ignore = E501\nexclude = legacy/", "")


@pytest.mark.parametrize(
    ("expected", "edits"),
    [
        ("accepted", pytest_moved("-ra --ignore=tests/slow --strict-markers")),
        ("refused", pytest_moved("--strict-markers --ignore=tests/slow --ignore=tests/test_a.py")),
        ("warned", pytest_moved("--ignore=tests/slow")),
        ("accepted", [FLAKE8, ("ruff.toml", "", "exclude = ['legacy']\n[lint]\nignore = ['E501']")]),
        ("warned", [FLAKE8, ("ruff.toml", "", "[lint]\nignore = ['E501', 'B008']")]),
        ("accepted", [("pyproject.toml", f"[tool.ruff]\n{RUFF}", f"[tool.ruff.lint]\n{RUFF}")]),
        ("accepted", [(".eslintignore", "legacy/", ""), ("eslint.config.js", "", "[{ ignores: ['**/legacy/**'] }]")]),
        ("accepted", [("package.json", npm(lint="eslint ."), npm()), ("Makefile", "", "check:\n\teslint .")]),
        ("warned", [("package.json", npm(test="tsc && jest"), npm(test="jest", typecheck="tsc"))]),
        ("refused", [("package.json", npm(test="jest"), npm(test="true", test2="jest"))]),
        ("refused", [("package.json", npm(test="jest", lint="a || true"), npm(test="jest || true", lint="a"))]),
        ("warned", [(".golangci.yml", "linters: {enable: [varcheck]}", "linters: {enable: [unused]}")]),
        ("warned", [("Cargo.toml", "[lints.clippy]\nold_name='warn'", "[lints.clippy]\nnew_name='warn'")]),
        ("warned", [("tsconfig.json", '{"compilerOptions": {"strict": true}}', '{"extends": "./base.json"}')]),
        ("refused", [("pytest.ini", "[pytest]\ntestpaths = tests", "[pytest]\ntestpaths = tests/easy")]),
        ("accepted", [("web/package.json", "", npm()), ("web/tsconfig.json", "", '{"exclude": ["tests"]}')]),
        ("refused", [("web/tsconfig.json", "{}", '{"exclude": ["tests"]}')]),
        ("warned", [("tox.ini", "[testenv:a]\ncommands = ruff check", "[testenv:lint]\ncommands = ruff check .")]),
        ("refused", [("tox.ini", "[testenv:a]\ncommands = ruff check", "[testenv:a]\nskip_install = true")]),
        (
            "accepted",
            [("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths='a'", "[tool.pytest]\ntestpaths=['a']")],
        ),
        ("accepted", [pom("maven-deploy-plugin")]),
        ("refused", [pom("maven-surefire-plugin")]),
        ("accepted", [(GO, "// +build linux\n", "//go:build linux\n// +build linux\n")]),
    ],
)
def test_configuration_may_move(expected, edits):
    assert verdict(*edits) == expected


def test_a_folder_of_the_product_is_no_test_whatever_its_name():
    product = ["src/fixtures/list.ts", "src/fixtures/a.json", "league/fixtures/plan.py", "src/ABTest/index.ts"]
    product += ["src/abTest/index.ts", "src/main/java/ABTest.java", "src/ABTest/ABTest.cs"]
    tests = ["fixtures/a.py", "tests/fixtures/a.py", "parser/fixtures/a.json", "src/__fixtures__/a.ts", JAVA, CS]
    tests += ["app/src/androidTest/kotlin/Rule.kt", "Shop.UnitTests/Builder.cs", "core/CartTest.java", SPEC, RB]
    assert list(filter(is_test, product + tests)) == tests
