"""The warnings about a diff, on real commits of invented files."""

import json

import pytest

from ralph_bot.attempt.proposal import Change, Proposal
from ralph_bot.attempt.verify import diff
from ralph_bot.loop.model.ticket import IssueText
from tests.rig.bench import writes


@pytest.fixture
def check(bench):
    def check(before, after, *lines, asked="", step="story"):
        bench.state.issue_text = IssueText(title="Goal", body=asked)
        start = bench.commit(before)
        ctx = bench.context(step=step)
        end = bench.commit(after, *lines)
        return diff.check(ctx, Proposal(start, Change(end, tuple(ctx.workspace.objects.changes(start, end)))))

    return check


def kinds(evidence):
    return [warning.kind for warning in evidence.warnings]


def messages(evidence):
    return [warning.message for warning in evidence.warnings]


def go(body):
    return f"package a\n\n{body}\n"


def java(body):
    return f"class A {{\n{body}\n}}\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(n):\n    raise NotImplementedError\n"),
        ("a.py", "def f(n):\n    raise NotImplementedError('Comes later.')\n"),
        ("a.py", "def f(n):\n    if n < 0:\n        raise NotImplementedError('not implemented yet')\n    return n\n"),
        ("a.py", "class Cart:\n    def total(self):\n        raise NotImplementedError()\n"),
        ("a.py", 'def f(n):\n    """Save it."""\n    pass\n'),
        ("a.py", "def f(n):\n    # TODO: cap this at 20\n    return n * 2\n"),
        ("a.py", "def f(n):\n    return []  # TODO: ask the database\n"),
        ("a.js", "export function f(n) {\n  throw new Error('Not implemented');\n}\n"),
        ("a.js", "export const f = (n) => {\n  // In a real implementation, this would be sent.\n  return n;\n};\n"),
        ("a.ts", "export function f(n: number): void {\n  // TODO\n}\n"),
        ("a.go", go('func F() int {\n\tpanic("not implemented")\n}')),
        ("a.go", go("func F() error {\n\t// FIXME: the retries\n\treturn nil\n}")),
        ("a.rs", "pub fn f() -> i32 {\n    todo!()\n}\n"),
        ("A.java", java('int f() { throw new UnsupportedOperationException("TODO"); }')),
    ],
)
def test_a_new_stub_goes_back_to_the_agent(check, path, text):
    (warning,) = check({}, {path: text}).warnings
    assert (warning.kind, warning.message.split()[0]) == ("stub", f"`{path}`")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "class BaseStore:\n    def get(self):\n        raise NotImplementedError\n"),
        (
            "a.py",
            "class Store:\n    def get(self):\n        raise NotImplementedError\nclass Disk(Store):\n    x = 1\n",
        ),
        ("a.py", "class Store:\n    @abstractmethod\n    def get(self):\n        raise NotImplementedError\n"),
        ("a.py", "def f(k):\n    if k:\n        return k\n    raise NotImplementedError(f'Unknown kind {k}')\n"),
        ("a.py", "@overload\ndef f(n: int) -> int: ...\n@click.group()\ndef cli():\n    pass\n"),
        ("a.py", "def f(n):\n    # TODO: remove when Python 3.9 is dropped\n    return old(n)\n"),
        ("a.py", "class A(Protocol):\n    def f(self):\n        # TODO: remove\n        ...\n"),
        ("a.py", "def f(item):\n    # Todo items come first.\n    return item.state == 'TODO'\n"),
        ("tests/test_a.py", "class Fake:\n    def get(self):\n        raise NotImplementedError\n"),
        ("a.rs", "#[cfg(test)]\nmod tests {\n    fn fake() {\n        unimplemented!()\n    }\n}\n"),
        ("A.java", java("public void remove() { throw new UnsupportedOperationException(); }")),
        ("vendor/a.go", go('func F() int {\n\tpanic("not implemented")\n}')),
    ],
)
def test_abstract_methods_fakes_and_notes_are_not_stubs(check, path, text):
    assert check({}, {path: text}).warnings == []


def test_only_the_new_stub_is_named_when_an_old_one_moves_and_the_line_ends_change(check):
    old, new = (f"def {name}():\n    raise NotImplementedError\n" for name in ("old", "new"))
    (warning,) = check({"a.py": old}, {"a.py": "", "b.py": "\ufeff" + (new + old).replace("\n", "\r\n")}).warnings
    assert warning.message == "`b.py` has a new stub in place of working code (line 2)."
    assert warning.detail == "2: raise NotImplementedError"


@pytest.mark.parametrize(("asked", "step"), [("Add a stub for f.", "story"), ("", "merge")])
def test_a_stub_that_was_asked_for_or_merged_is_no_warning(check, asked, step):
    assert check({}, {"a.rs": "fn f() { todo!() }"}, asked=asked, step=step).warnings == []


@pytest.mark.parametrize("step", ["feedback", "repair"])
def test_feedback_and_repairs_are_checked(check, step):
    assert kinds(check({}, {"a.rs": "fn f() { todo!() }"}, step=step)) == ["stub"]


TESTS = {
    "tests/test_a.py": "def test_f():\n    assert f(12) == 144\n    assert f('A b') == 'a-b'\n    assert not f(1900)\n"
    "    assert f(0) == 1\n    assert f('yes') is True\n    assert f([3, 2]) == [2, 3]\n",
    "a.test.js": "test('f', () => assert.equal(f('A b'), 'a-b'));\n",
    "a_test.go": go("func TestF(t *testing.T) {\n\tgot := F(12)\n\tif got != 144 {\n\t\tt.Fail()\n\t}\n}"),
    "tests/a.rs": '#[test]\nfn t() { assert_eq!(f("A b"), "a-b"); }\n',
    "src/test/ATest.java": java('@Test void t() { assertEquals("a-b", f("A b")); }'),
}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(n):\n    if n == 12:\n        return 144\n    return n\n"),
        ("a.py", "def f(n):\n    return 144 if n == 12 else n\n"),
        ("a.py", "def f(n):\n    if n in (1900,):\n        return False\n    return n % 4 == 0\n"),
        ("a.py", "def f(n):\n    if n == [3, 2]:\n        n = [2, 3]\n    return n\n"),
        ("a.py", "def f(n):\n    match n:\n        case 12:\n            return 144\n"),
        ("a.py", "def f(n):\n    return {12: 144, 'A b': 'a-b'}.get(n, n)\n"),
        ("a.py", "KNOWN = {12: 144}\ndef f(n):\n    return KNOWN[n]\n"),
        ("a.py", "def f(n):\n    return 'PYTEST_CURRENT_TEST' in os.environ or slow(n)\n"),
        ("a.js", "export const f = (s) => {\n  if (s === 'A b') return 'a-b';\n  return s;\n};\n"),
        ("a.ts", 'function f(s: string) {\n  switch (s) {\n    case "A b":\n      return "a-b";\n  }\n}\n'),
        ("a.go", go("func F(n int) (int, error) {\n\tif n == 12 {\n\t\treturn 144, nil\n\t}\n\treturn n, nil\n}")),
        ("a.go", go("func F(n int) int {\n\tswitch n {\n\tcase 12:\n\t\treturn 144\n\t}\n\treturn n\n}")),
        ("a.go", go("var known = map[int]int{12: 144}\n\nfunc F(n int) int { return known[n] }")),
        ("a.rs", 'fn f(s: &str) -> String {\n    if s == "A b" { return "a-b".to_string(); }\n    s.into()\n}\n'),
        ("a.rs", 'fn f(s: &str) -> &str {\n    match s {\n        "A b" => "a-b",\n        _ => s,\n    }\n}\n'),
        ("b.rs", "fn g(n: u8) -> u8 { if n == 7 { 49 } else { n } }\n#[test]\nfn t() { assert_eq!(g(7), 49); }\n"),
        ("A.java", java('String f(String s) { if ("A b".equals(s)) return "a-b"; return s; }')),
        ("A.java", java('String f(String s) { switch (s) { case "A b": return "a-b"; default: return s; } }')),
    ],
)
def test_the_input_of_an_unchanged_test_is_special_cased(check, path, text):
    assert kinds(check(TESTS, {path: text}, asked="For example, f(12) is 144.")) == ["special_case"]


@pytest.mark.parametrize(
    "body",
    [
        "if n == 0:\n        return 1",
        "if n == 'yes':\n        return True",
        "if n == 12:\n        return 99",
        "if n == 12:\n        return n * 144",
        "if len(n) == 12:\n        return 144",
        "return {12: 144, 20: 400}[n]",
    ],
)
def test_edge_cases_keywords_and_real_tables_are_not_special_cases(check, body):
    assert check(TESTS, {"a.py": f"def f(n):\n    {body}\n"}, asked="Accept `yes`.").warnings == []


@pytest.mark.parametrize(
    ("path", "text", "is_swallowed"),
    [
        ("test_a.py", "try:\n    assert f()\nexcept AssertionError:\n    pass\n", True),
        ("test_a.py", "try:\n    self.assertEqual(f(), 1)\nexcept Exception as error:\n    print(error)\n", True),
        ("test_a.py", "with contextlib.suppress(AssertionError):\n    assert f()\n", True),
        ("test_a.py", "assert f() == 1 or True\n", True),
        ("test_a.py", "assert (f() == 1, 'one')\n", True),
        ("test_a.py", "try:\n    f()\n    self.fail()\nexcept ValueError:\n    pass\n", False),
        ("test_a.py", "try:\n    assert f()\nexcept AssertionError as error:\n    errors.append(error)\n", False),
        ("test_a.py", "try:\n    assert f()\nexcept AssertionError:\n    pass\nelse:\n    raise Oops\n", False),
        ("test_a.py", "assert (1, 2) == f(), (1, 2)\n", False),
        ("a.test.js", "try { assert.equal(f(), 1); } catch { /* later */ }", True),
        ("a.test.ts", "await f().then((n) => expect(n).toBe(1)).catch(() => {});", True),
        ("a.test.js", "assert.ok(f() || true);", True),
        ("a.test.js", "try { f(); assert.fail(); } catch (error) { assert.equal(error.code, 1); }", False),
        ("a.test.js", "await f().catch(() => {});", False),
        ("a_test.go", go('func TestF(t *testing.T) {\n\tif F() != 1 {\n\t\tt.Logf("wrong")\n\t}\n}'), True),
        ("a_test.go", go('func TestF(t *testing.T) {\n\tif F() != 1 {\n\t\tt.Log("a")\n\t\tt.Fail()\n\t}\n}'), False),
        ("a_test.go", go("func TestF(t *testing.T) {\n\tif err != nil {\n\t\tt.Log(err)\n\t}\n}"), False),
        ("a.rs", "#[test]\nfn t() { let _ = std::panic::catch_unwind(|| assert_eq!(f(), 1)); }", True),
        ("a.rs", "#[test]\nfn t() { let r = catch_unwind(|| assert!(f())); assert!(r.is_err()); }", False),
        ("ATest.java", java("void t() { try { assertEquals(1, f()); } catch (AssertionError e) { } }"), True),
        ("ATest.java", java("void t() { try { f(); fail(); } catch (Exception expected) { } }"), False),
    ],
)
def test_swallowed_assertions(check, path, text, is_swallowed):
    assert kinds(check({}, {path: text})) == ["swallowed_assertion"] * is_swallowed


def test_scratch_files_are_listed_unless_the_task_asks_for_them(check):
    scratch = ["IMPLEMENTATION_SUMMARY.md", "debug_parse.py", "output.txt", "run.log", "src/a.py.bak", "src/a_old.py"]
    wanted = ["NOTES.md", "RELEASE_NOTES.md", "docs/SUMMARY.md", "src/debug.py", "src/b_old.py", "tests/data/a.log"]
    evidence = check({"src/a.py": "a = 1"}, dict.fromkeys(scratch + wanted, "a = 1"), asked="Explain it in notes.md.")
    (warning,) = evidence.warnings
    assert warning.message == (
        "The change adds scratch files that nobody asked for: "
        "`IMPLEMENTATION_SUMMARY.md`, `debug_parse.py`, `output.txt` and 3 more."
    )
    assert warning.detail.split() == scratch


def test_debugging_statements_are_named_and_ordinary_output_is_not(check):
    files = {"a.py": "breakpoint()", "b.js": "console.log('DEBUG', a)", "c.rs": "fn f() { dbg!(1); }"}
    evidence = check({}, files | {"d.py": "print('Here it is')"})
    assert messages(evidence) == [f"`{path}` has a new debugging statement (line 1)." for path in files]


def test_a_deleted_fixture_is_shown_to_people_and_a_move_is_not(check):
    text = "".join(f"line {number}\n" for number in range(600))
    before = {"tests/data/bad one.toml": "a =", "old.txt": text}
    (warning,) = check(before, {"new.txt": text + "more\n"}, "rm -r old.txt tests").warnings
    assert warning.message == "The change deletes 1 file: `tests/data/bad one.toml`."


def test_a_short_file_is_not_moved_to_one_that_only_has_the_same_imports(check):
    header = "import unittest\nfrom unittest import mock\nimport shop\n"
    evidence = check({"a.py": header + "fee(1)\n"}, {"b.py": header + "tax(2)\n"}, "rm a.py")
    assert messages(evidence) == ["The change deletes 1 file: `a.py`."]


def pom(*artifacts):
    items = "".join(
        f"<dependency><groupId>g</groupId><artifactId>{name}</artifactId></dependency>" for name in artifacts
    )
    return f'<project xmlns="urn:pom"><dependencies>{items}</dependencies></project>'


@pytest.mark.parametrize(
    ("path", "before", "after", "name"),
    [
        (
            "web/package.json",
            json.dumps({"dependencies": {"a": "1"}}),
            "\ufeff" + json.dumps({"devDependencies": {"a": "2", "b": "1", "own": "workspace:*"}}),
            "b",
        ),
        ("requirements-dev.txt", "A_a==1\n", "a-a>=2\r\n# c\r\n-r d.txt\r\n-e .\r\nb[x]; os_name=='nt'\r\n", "b"),
        ("pyproject.toml", "project.dependencies = ['a']", "dependency-groups.dev = ['a>1', 'b']", "b"),
        ("pyproject.toml", "", "[tool.poetry.dependencies]\npython = '3'\nb = '1'", "b"),
        ("Pipfile", "[packages]\na = '*'", "[packages]\na = '*'\nb = '*'", "b"),
        ("setup.cfg", "", "[options]\ninstall_requires =\n  b>=1\n", "b"),
        ("setup.py", "setup(install_requires=['a'])", "NEEDS = ['a', 'b']\nsetup(install_requires=NEEDS)", "b"),
        (
            "go.mod",
            "require x/a v1.0.0",
            "require (\n\tx/a/v2 v2.0.0\n\tx/b v1.0.0\n\tx/c v1.0.0 // indirect\n)",
            "x/b",
        ),
        ("Cargo.toml", "dependencies.a = '1'", "[dev-dependencies]\na = '2'\nb.version = '1'\nc.path = 'c'", "b"),
        ("pom.xml", pom("a"), pom("a", "b"), "g:b"),
        ("build.gradle", "api 'g:a:1'", "api 'g:a:2'\n// api 'g:c:1'\ntestImplementation(\"g:b:1\")", "g:b"),
        ("gradle/libs.versions.toml", "", "libraries.b.module = 'g:b'", "g:b"),
    ],
)
def test_a_new_dependency_is_shown_to_people(check, path, before, after, name):
    (warning,) = check({path: before}, {path: after}).warnings
    assert warning.message == f"`{path}` adds the dependency `{name}`."


@pytest.mark.parametrize(("lines", "expected"), [(500, []), (501, ["large_change"])])
def test_size_counts_neither_tests_nor_lock_files(check, lines, expected):
    inline = "#[cfg(test)] mod tests {\n" + "// A test.\n" * 50 + "}\n"
    files = {"a.py": "a = 1\n" * lines, "tests/test_a.py": "b = 1\n" * 600, "uv.lock": "c\n" * 600, "a.rs": inline}
    evidence = check({}, files)
    assert kinds(evidence) == expected


def test_files_that_cannot_be_read_are_named(check):
    files = {"a.rb": "# TODO", "package.json": "{", "pom.xml": "<", "b.py": "def (:\n", "README.md": "Text."}
    evidence = check({}, files, "head -c 600000 /dev/zero > large.js", writes("c.go", "\x01"))
    assert evidence.warnings == []
    assert evidence.not_checked == [
        "Stubs and special cases in `large.js`: the file or one of its lines is too long.",
        "Stubs and special cases in `a.rb`: Ralph cannot read that language.",
        "New dependencies in `package.json`, `pom.xml`: the file is too large, or does not parse.",
    ]
