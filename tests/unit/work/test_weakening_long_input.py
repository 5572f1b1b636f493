"""The search for weakened tests and settings takes linear time."""

import sys

import pytest

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening import commands, settings, suites
from ralph_bot.config import Gate
from ralph_bot.project.manifests import read_settings
from ralph_bot.project.test_suites import read_suite
from tests.rig.growth import grows_linearly

pytestmark = pytest.mark.slow
LENGTH, COUNT = 128_000, 8000


def repeated(unit, length):
    return unit * (length // len(unit))


def numbered(template, count):
    return "".join(template.format(number) for number in range(count))


def loosened(path, old, new):
    return [finding.what for finding in settings.loosened([Edit(path, old, new)])]


@pytest.mark.parametrize("unit", ["-", "a", "/", "a.", " ", "\t", " \n", "|", '\\"', "a:[", "a:/", "'", ","])
@grows_linearly(LENGTH)
def test_reading_a_configuration_that_is_a_program(unit, size):
    assert (("lines",), "80") in read_settings("jest.config.js", f"a{repeated(unit, size)};\nlines: 80\n")


@pytest.mark.parametrize("unit", [" ", "\t", "\na", "\n="])
@grows_linearly(LENGTH)
def test_reading_an_ini_file(unit, size):
    found = read_settings("mypy.ini", f"[mypy]\na{repeated(unit, size)}b = 1\nstrict = True\n")
    assert (("mypy", "strict"), "true") in found


@pytest.mark.parametrize("unit", ["-", " ", "|", "|| ", "; ", " --ignore", " -k", " test.", " --strict"])
@grows_linearly(LENGTH)
def test_judging_a_command(unit, size):
    old = f"test:\n\tpytest {repeated(unit, size)} a"
    assert "added `|| true` to `test`" in loosened("Makefile", old, f"{old} || true")


@grows_linearly(COUNT)
def test_a_command_with_many_flags(size):
    old = "test:\n\tpytest" + numbered(" --strict-{0} --max-warnings={0}", size)
    new = "test:\n\tpytest" + numbered(" --strict-{0}a -k {0}", size)
    assert len(loosened("Makefile", old, new)) == 3 * size


@grows_linearly(COUNT)
def test_many_keys(size):
    old = "[mypy]\n" + numbered("strict{}=True\n", size)
    assert len(loosened("mypy.ini", old, "")) == size


@grows_linearly(COUNT)
def test_many_selected_rules(size):
    old, new = (f"[flake8]\nselect ={numbered(template, size)}" for template in (" A{}", " B{}"))
    assert len(loosened(".flake8", old, new)) == size


@grows_linearly(COUNT)
def test_a_long_key_with_many_values(size):
    assert len(loosened(".flake8", "", f"[flake8]\n{repeated('ignore-', 8 * size)} ={numbered(' A{}', size)}")) == size


@grows_linearly(COUNT)
def test_many_settings_files(size):
    edits = [Edit(f"{number}/ruff.toml", f"strict{number} = true", "") for number in range(size)]
    assert len(settings.loosened(edits)) == size


@pytest.mark.parametrize("unit", ["|", "(", ";a=", "(/", " ", "a=b "])
@grows_linearly(LENGTH)
def test_finding_the_script_of_a_gate(unit, size):
    assert commands.run_by({"test": Gate(cmd=f"a{repeated(unit, size)};./check.sh")}) == {"check.sh": "test"}


@pytest.mark.parametrize("unit", ["test/", "aTest/"])
@grows_linearly(LENGTH)
def test_telling_a_test_file_by_its_path(unit, size):
    assert read_suite(f"{repeated(unit, size)}a.go", "func TestA(t *testing.T) {}").tests == []


@grows_linearly(LENGTH)
def test_naming_a_marker(size):
    suite = read_suite("a.test.js", f"it('a', {{ skip:{repeated(' ', size)}true }}, () => {{}});")
    assert [marker.test for marker in suite.markers] == ["a"]


@grows_linearly(COUNT)
def test_many_markers_in_python_that_cannot_be_parsed(size):
    suite = read_suite("test_a.py", "?\n" + numbered("def test{}():\n __test__\n", size))
    assert (len(suite.markers), suite.markers[-1].test) == (size, f"test{size - 1}")


@grows_linearly(COUNT)
def test_many_markers_side_by_side(size):
    assert len(read_suite("a.test.js", "[" + "xit,\n" * size + "]").markers) == size


@grows_linearly(LENGTH)
def test_a_long_test_that_is_renamed_and_grows(size):
    old = "?\ndef test_a():\n" + repeated(" assert a\n", size)
    assert suites.weakened([Edit("test_a.py", old, old.replace("test_a", "test_b") + " assert b\n")]) == []


def steps_and_findings(edit):
    """Return how many lines of Python the search runs, and what it finds."""
    steps, tracer = 0, sys.gettrace()

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    sys.settrace(count)
    try:
        found = suites.weakened([edit])
    finally:
        sys.settrace(tracer)
    return steps, found


# Each has a path, the file with a place for its markers and one for its tests, a marker and a test.
SKIPPED_CLASSES = {
    "equal": ("test_a.py", "%sclass TestA:\n%s", "@pytest.mark.skip('{0}')\n", " def test_{0}(): f({0})\n"),
    "distinct": ("test_a.py", "%sclass TestA:\n%s", "@m{0}.mark.skipif(a)\n", " def test_{0}(): f({0})\n"),
    "own too": ("test_a.py", "%sclass TestA:\n%s", "@m{0}.mark.xfail(a)\n", " @skipIf(b)\n def test_{0}(): f({0})\n"),
    "fixtures": ("test_a.py", "%s%s", "def set_up_{0}():\n if a: pytest.skip()\n", "def test_{0}(): f({0})\n"),
    "unparsed": ("test_a.py", "?\n%sclass TestA:\n%s", "@m{0}.mark.skipif(a)\n", " def test_{0}():\n  f({0})\n"),
    "java": ("ATest.java", "%sclass A {\n%s}", "@DisabledOn{0}\n", "@Test void t{0}() {{ f({0}); }}\n"),
    "kotlin": ("ATest.kt", "%sclass A {\n%s}", "@DisabledOn{0}\n", "@Test fun t{0}() {{ f({0}) }}\n"),
    "c#": ("A.cs", "%sclass A {\n%s}", '[Ignore("{0}")]\n', "[Test] void T{0}() {{ F({0}); }}\n"),
    "rust": ("a.rs", "%smod a {\n%s}", "#[cfg_attr(a{0}, ignore)]\n", "#[test]\nfn t{0}() {{ f({0}); }}\n"),
    "script": ("a.test.js", "describe('a', () => {\n%s%s});", "test.skip(a{0});\n", "it('{0}', () => f({0}));\n"),
    "ruby": ("a_spec.rb", "describe 'a' do\nbefore do\n%send\n%send", "skip '{0}'\n", "it('{0}') {{ f({0}) }}\n"),
    "go": ("a_test.go", "func s() {\n%s}\n%s", "if a{0} {{ t.Skip() }}\n", "func Test{0}() {{ s(); f({0}) }}\n"),
}


@pytest.mark.parametrize(
    ("name", "share_before"), [*((name, 0) for name in SKIPPED_CLASSES), ("distinct", 0.5), ("own too", 0.5)]
)
def test_many_skip_markers_on_a_class_with_many_tests(name, share_before):
    path, file, marker, test = SKIPPED_CLASSES[name]

    def steps(count):
        old, new = (file % (numbered(marker, n), numbered(test, count)) for n in (int(count * share_before), count))
        steps, found = steps_and_findings(Edit(path, old, new))
        assert len({name for finding in found for name in finding.tests}) == count
        return steps

    # The first search also loads the grammars.
    steps(2)
    assert steps(400) < 4.5 * steps(100)
