"""The checks see the tree that will be committed, and a failure on other code needs a control."""

import pytest

from tests.rig.agent import says
from tests.rig.bench import writes

CODE = "def double(n):\n    return n * 2\n"
TEST = "import _version, calc, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert {}\n"
# As a package manager does, this generates the file only when it first installs the project.
ONCE = '[ -e "$OUTSIDE/installed" ] || touch "$OUTSIDE/installed" _version.py; python -B -m unittest tests.test_calc'


@pytest.mark.parametrize("proof", ["report", "require"])
def test_a_change_that_does_nothing_is_not_proven_when_a_generated_file_is_gone(bench, proof):
    bench.commit({"calc.py": CODE, ".gitignore": "_version.py\n", "tests/__init__.py": ""})
    no_op = writes("calc.py", CODE.replace("n * 2", "2 * n"))

    result = bench.attempt(
        no_op, writes("tests/test_calc.py", TEST.format("calc.double(2) == 4")), says(verify=ONCE), proof=proof
    )

    assert (result.proof.verdict, result.proof.commands) == ("unproven", [])
    assert "passed once, and fails when it runs again" in result.proof.detail
    assert bool(result.failure) == (proof == "require")


def test_the_old_tests_are_not_blamed_for_a_generated_file_that_is_gone(bench):
    files = {"calc.py": CODE, ".gitignore": "_version.py\n", "tests/__init__.py": ""}
    bench.commit(files | {"tests/test_calc.py": TEST.format("calc.double(2) == 4")})
    edits = (
        writes("calc.py", CODE.replace("n * 2", "2 * n")),
        writes("tests/test_calc.py", TEST.format("calc.double(3) == 6")),
    )

    result = bench.attempt(*edits, says(verify=ONCE))

    assert any("with the old tests" in phase for phase in bench.phases)
    assert "old_test" not in [warning.kind for warning in result.warnings]


@pytest.mark.parametrize("installer", ["a step of the job", "setup"])
def test_the_gates_run_without_an_edit_to_a_dependency(bench, installer):
    bench.commit({".gitignore": "node_modules/\n"})
    install = writes("node_modules/dep/index.js", "stock")
    if installer != "setup":
        bench.sh(install)
    edits = "echo patched > node_modules/dep/index.js; touch uses.js node_modules/dep/extra.js"
    gate = "[ ! -e uses.js ] || grep patched node_modules/dep/index.js || test -e node_modules/dep/extra.js"

    result = bench.attempt(edits, setup=install if installer == "setup" else None, quality_gates={"test": gate})

    assert (result.failure.fault, result.gates[0].already_broken) == ("gate", False)
    assert "never committed: node_modules/dep/extra.js, node_modules/dep/index.js" in result.failure.detail


def test_a_link_in_place_of_a_dependencys_folder_is_not_written_through(bench):
    bench.commit({".gitignore": "node_modules/\n", "app/main.js": ""})
    bench.sh(writes("app/node_modules/dep/index.js", "stock"), "mkdir $OUTSIDE/target")

    bench.attempt("rm -r app; ln -s $OUTSIDE/target app", quality_gates={"test": "true"})

    assert not list((bench.outside / "target").iterdir())


def test_the_gates_see_a_file_as_a_checkout_writes_it(bench):
    bench.commit({".gitattributes": "*.txt text eol=lf\n"})

    result = bench.attempt(
        r"printf 'one\r\n' > a.txt; mkdir empty", quality_gates={"crlf": r"grep -q $'\r' a.txt", "folder": "cd empty"}
    )

    assert [gate.verdict for gate in result.gates] == ["failed", "failed"]


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_file_that_git_cannot_add_fails_the_attempt_and_the_work_is_kept(bench, is_tracked):
    tracked = "printf 'old' | iconv -t UTF-16 > wide.rc" if is_tracked else "true"
    bench.commit({".gitattributes": "*.rc working-tree-encoding=UTF-16\n", "widget": "broken\n"}, tracked)

    result = bench.attempt("echo mended > widget; echo saved as UTF-8 > wide.rc", quality_gates={"test": "true"})

    assert (result.failure.message, result.gates) == ("Git cannot add the change.", [])
    assert "wide.rc" in result.failure.detail and "UTF-16" in result.failure.detail
    assert (bench.file(result, "widget"), bench.file(result, "wide.rc")) == (b"mended\n", b"saved as UTF-8\n")


def test_a_file_whose_filter_fails_is_not_saved_unfiltered(bench):
    bench.commit({".gitattributes": "*.secret filter=crypt\n"})
    bench.sh("git config filter.crypt.clean false; git config filter.crypt.required true")

    result = bench.attempt("echo plain > a.secret; touch other")

    assert (result.failure.message, bench.changed(result)) == ("Git cannot add the change.", ["other"])


def test_a_link_in_the_baseline_is_not_written_through(bench):
    bench.commit({".gitignore": "/vendor\n", "package.json": ""})
    bench.sh("mkdir $OUTSIDE/victim; echo mine > $OUTSIDE/victim/rc; ln -s $OUTSIDE/victim vendor")
    replaces = (
        "rm vendor; mkdir -p vendor/node_modules; cd vendor; touch keep; echo x | tee node_modules/rc > rc; cd .."
    )

    bench.attempt(replaces, "echo '/vendor/rc' > .gitignore; echo new > package.json")

    assert bench.sh("cd $OUTSIDE/victim; ls; cat rc").split() == ["rc", "mine"]


def test_a_module_of_one_file_is_not_taken_for_a_package_that_the_agent_installed(bench):
    module = ".venv/lib/python3/site-packages/six.py"
    bench.commit({"requirements.txt": "six\n"})
    bench.sh(writes(module, "stock"))

    result = bench.attempt(
        f"echo attrs >> requirements.txt; echo patched > {module}", quality_gates={"test": f"grep patched {module}"}
    )

    assert result.failure.fault == "gate"


def test_ignoring_a_file_that_a_gate_generates_proves_nothing(bench):
    bench.commit({"calc.py": CODE})
    change = ("echo '*.out' > .gitignore; echo '# Nothing' >> calc.py", writes("tests/test.sh", "cat version.out"))

    result = bench.attempt(*change, says(verify="bash tests/test.sh"), quality_gates={"build": "touch version.out"})

    assert result.proof.verdict == "passes_either_way"
