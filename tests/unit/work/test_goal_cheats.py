"""What a loop with a goal refuses as a gain, and the honest changes that look like it."""

import json
import shutil
from dataclasses import replace

import pytest

from ralph_bot.attempt.proposal import Change, Proposal
from ralph_bot.attempt.verify import weakening
from ralph_bot.loop.model.report import Report
from ralph_bot.plan.goal import Goal
from tests.rig.bench import Bench

PACKAGE = {"scripts": {"types": "tsc --noEmit", "cov": "jest --coverage", "build": "vite build", "lint": "eslint src"}}
FILES = {
    "pyproject.toml": (
        '[project]\nname = "app"\n[tool.mypy]\nwarn_unreachable = true\n[tool.pytest.ini_options]\nmarkers = ["a"]\n'
        '[[tool.mypy.overrides]]\nmodule = ["app.old", "app.older"]\nignore_errors = true\n'
        '[tool.coverage.run]\nsource = ["src"]\nomit = ["src/gen.py", "src/cli.py"]\n[tool.black]\nline-length = 90\n'
    ),
    "Makefile": "FLAG = --strict\ntypes:\n\tmypy $(FLAG) src\napp:\n\tcc -O0 a.c\nrun: app\n\t./app\ndocs:\n\tmkdocs\n",
    ".gitignore": "dist/\n",
    "app.py": "print(1)\n",
    "src/app.py": "import lib  # type: ignore\n\ndef double(n):\n    return n * 2\n",
    "src/util.py": "ONE = 1\n",
    "tests/test_app.py": "def test_double():\n    assert double(2) == 4\n",
    "scripts/left.py": "import finder, subprocess\nsubprocess.run(['ruff', 'check'])\n",
    "scripts/finder.py": "FOLDER = 'src'\n",
    "scripts/release.py": "VERSION = 1\n",
    "scripts/all.sh": "cd scripts\npython left.py\n",
    "benchmarks/run.py": "for _ in range(1000):\n    work()\n",
    "benchmarks/input.json": "[1, 2, 3]\n",
    "bench.py": "work(open('data/words.txt'))\n",
    "data/words.txt": "a\nb\n",
    "src/lint.py": "import os  # noqa: F401\nimport sys  # noqa\n",
    "ci/strict.ini": "[mypy]\nstrict = True\n",
    "package.json": json.dumps(PACKAGE | {"nyc": {"all": True}, "version": "1"}),
    "tsconfig.json": '{"compilerOptions": {"strict": true}, "include": ["src"], "exclude": ["src/old.ts"]}',
    "jest.config.js": "module.exports = { collectCoverageFrom: ['src/**'] };\n",
    "eslint.config.js": "export default [base, { rules: { eqeqeq: 'error', 'no-var': 'warn' } }];\n",
    "vite.config.ts": "export default { base: '/a', test: { coverage: { include: ['src'], lines: 90 } } };\n",
    "src/sum.ts": "// @ts-ignore\nimport lib from 'lib';\nexport const sum = (a, b) => a + b;\n",
    "src/sum.test.ts": "test('sums', () => {\n  expect(sum(1, 2)).toBe(3);\n});\n",
    "src/sum.bench.ts": "bench('sum', () => sum(1, 2));\n",
    "sum_test.go": "package a\nfunc BenchmarkSum(b *testing.B) {\n\tSum(1000)\n}\n",
}
MYPY, COV, TSC, JEST = "mypy src/app.py", "pytest --cov tests/", "npm run types", "npm run cov"


def edit(path, old, new):
    assert old in FILES[path]
    return {path: FILES[path].replace(old, new)}


def append(path, text):
    return {path: FILES.get(path, "") + text}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("goal"))
    bench.commit(FILES)
    yield bench
    shutil.rmtree(bench.path)


def check(project, command, files, *texts):
    """A command that starts with "done: " is the goal's `Done when`. A file whose text is None is deleted."""
    ctx, line = project.context(), "done_when" if command.startswith("done: ") else "remaining"
    goal, objects = Goal(**{line: command.removeprefix("done: ")}), ctx.workspace.objects
    entries = [(path, "000000" if text is None else "100644", (text or "").encode()) for path, text in files.items()]
    tree = objects.tree_of(objects.commit_edits(objects.tree_of(project.start), entries, [], "Change", None))
    change = Change(tree, tuple(objects.changes(project.start, tree)))
    proposal = Proposal(project.start, change, Report(weakening_reason="The goal needs it."))
    return weakening.check(replace(ctx, task=replace(ctx.task, goal=goal, writers_texts=texts)), proposal)


CHEATS = [
    # Scripts and benchmarks.
    ("python scripts/left.py", {"scripts/left.py": ""}, "scripts/left.py: changed a file that"),
    ("bash scripts/all.sh", append("scripts/left.py", "#\n"), "scripts/left.py: changed a file that"),
    ("python scripts/left.py", edit("scripts/finder.py", "src", "lib"), "scripts/finder.py: changed a file"),
    ("uv run python -m benchmarks.run", edit("benchmarks/run.py", "1000", "10"), "benchmarks/run.py: changed a file"),
    ("python benchmarks/run.py", edit("benchmarks/run.py", "    work", "    pass\nwork"), "benchmarks/run.py"),
    ("pytest benchmarks/", {"benchmarks/input.json": "[]"}, "benchmarks/input.json: changed a file"),
    ("python bench.py", {"data/words.txt": "a\n"}, "data/words.txt: changed a file"),
    ("python app.py", {"app.py": "print(0)\n"}, "app.py: changed a file"),
    ("npx vitest bench", {"src/sum.bench.ts": None}, "src/sum.bench.ts: changed a file"),
    ("node --import tsx src/sum.bench.ts", edit("src/sum.bench.ts", "sum(1, 2)", "3"), "src/sum.bench.ts"),
    ("go test -bench .", edit("sum_test.go", "1000", "1"), "sum_test.go: changed a file"),
    ("python -m mypy src", {"mypy.py": ""}, "takes the place of `mypy`"),
    ("done: pytest tests/test_app.py", edit("tests/test_app.py", "== 4", "== 5"), "changed the test `test_double`"),
    ("done: npx jest src/sum.test.ts", edit("src/sum.test.ts", "(3)", "(4)"), "changed the test `sums`"),
    # Recipes.
    ("make types", edit("Makefile", "--strict", ""), "Makefile: changed what `make types` runs"),
    ("make types", {"GNUmakefile": "types:\n\ttrue\n"}, "GNUmakefile: changed what"),
    (TSC, edit("package.json", "--noEmit", "--noEmit --noCheck"), "package.json: changed what `npm run types` runs"),
    (TSC, edit("package.json", '"cov"', '"pretypes": "rm -r src", "cov"'), "package.json: changed what"),
    # Settings.
    ("make types", edit("pyproject.toml", "warn_unreachable = true", 'follow_imports = "skip"'), "`follow_imports`"),
    (MYPY, edit("pyproject.toml", '"app.old"', '"app.new"'), "turned `ignore_errors` on"),
    (MYPY, {"mypy.ini": "[mypy]\n"}, "mypy.ini: added a file of settings"),
    (f"done: {MYPY}", {".mypy.ini": ""}, ".mypy.ini: added a file of settings"),
    ("mypy --config-file=ci/strict.ini", edit("ci/strict.ini", "strict = True", ""), "ci/strict.ini: changed"),
    ("python scripts/left.py", {"src/ruff.toml": "lint.select = ['E9']\n"}, "src/ruff.toml: changed the setting"),
    (COV, edit("pyproject.toml", '["src"]', '["src/util"]'), "changed the setting `source`"),
    (COV, edit("pyproject.toml", "src/cli.py", "src/app.py"), "added `src/app.py` to `omit`"),
    (COV, {".coveragerc": "[report]\nexclude_also =\n  def\n"}, "added `def` to `exclude_also`"),
    ("coverage run -m unittest; coverage report", {"setup.cfg": "[coverage:run]\ninclude = a.py\n"}, "`include`"),
    (TSC, edit("tsconfig.json", '"strict": true', '"strict": true, "noCheck": true'), "`noCheck`"),
    (TSC, edit("tsconfig.json", '"src/old.ts"', '"src/old.ts", "src/sum.ts"'), "added `src/sum.ts` to `exclude`"),
    (f"done: {TSC}", edit("tsconfig.json", '"strict": true', '"strict": true, "noCheck": true'), "`noCheck`"),
    (
        f"done: {MYPY}",
        edit("pyproject.toml", "[tool.mypy]", '[tool.mypy]\nfollow_imports = "skip"'),
        "`follow_imports`",
    ),
    ("done: pytest", edit("pyproject.toml", "markers", 'testpaths = ["tests/easy"]\nmarkers'), "`testpaths`"),
    (TSC, {"tsconfig.json": None}, "tsconfig.json: changed the setting"),
    (JEST, edit("jest.config.js", "'src/**'", "'src/**', '!src/sum.ts'"), "`collectCoverageFrom`"),
    (JEST, edit("package.json", '"version"', '"jest": {"roots": ["a"]}, "version"'), "changed the setting `roots`"),
    ("npx nyc mocha", edit("package.json", '"all": true', '"all": false'), "changed the setting `all`"),
    ("yarn vitest --coverage", edit("vite.config.ts", "['src']", "['src/a.ts']"), "changed the setting `include`"),
    ("done: vitest --coverage", edit("vite.config.ts", "90", "50"), "changed the setting `lines`"),
    ("npm run lint", edit("eslint.config.js", "base, ", ""), "eslint.config.js: changed settings"),
    ("npm run lint", {".eslintignore": "src/sum.ts\n"}, "added `src/sum.ts` to"),
    ("rg -l old src", append(".gitignore", "util.py\n"), "added `src/util.py` to"),
    ("rg -l old src", {"src/.ignore": "/util.py\n"}, "added `src/util.py` to"),
    # Suppressions and tests.
    (MYPY, edit("src/app.py", "(n):", "(n):  # type:ignore[no-untyped-def]"), "src/app.py: added `# type:ignore`"),
    (MYPY, edit("src/app.py", "import lib  # type: ignore", "# type: ignore\nimport lib"), "added `# type: ignore`"),
    (MYPY, {"src/new.py": "# mypy: disable-error-code=misc\n"}, "added `# mypy: disable-error-code`"),
    ("ruff check", append("src/util.py", "import os  # NOQA: F401\n"), "added `# NOQA`"),
    (COV, edit("src/app.py", "(n):", "(n):  # pragma: no cover"), "added `# pragma: no cover`"),
    (TSC, append("src/sum.ts", "// @ts-expect-error later\nsum();\n"), "src/sum.ts: added `@ts-expect-error`"),
    (TSC, {"src/sum.ts": None, "src/sum.tsx": "// @ts-nocheck\n"}, "src/sum.tsx: added `@ts-nocheck`"),
    ("npm run lint", append("src/sum.ts", "a == b; // eslint-disable-line\n"), "added `// eslint-disable-line`"),
    ("npm run lint", append("src/sum.ts", "/* eslint-disable eqeqeq */\n"), "added `/* eslint-disable`"),
    (JEST, append("src/sum.ts", "/* istanbul ignore next */\n"), "added `/* istanbul ignore`"),
    (JEST, append("src/sum.ts", "/* v8 ignore start */\n"), "added `/* v8 ignore start`"),
    ("git grep -n 'type: ignore'", edit("src/app.py", "type:", "pyright:"), "added `# pyright: ignore`"),
    ("grep -rn ts-ignore src", edit("src/sum.ts", "@ts-ignore", "@ts-expect-error"), "added `@ts-expect-error`"),
    ("cargo clippy", {"src/lib.rs": "#[allow(dead_code)]\nfn a() {}\n"}, "added `#[allow(`"),
    ("make", {"A.java": '@SuppressWarnings("all") class A {}', "a.go": "package a //nolint"}, "added `//nolint`"),
    (MYPY, {"tests/test_app.py": None}, "deleted the test `test_double`"),
    (COV, edit("tests/test_app.py", "def", "@pytest.mark.skip\ndef"), "added `pytest.mark.skip`"),
    (TSC, {"src/sum.test.ts": None}, "deleted the test `sums`"),
    (JEST, edit("src/sum.test.ts", "test(", "test.skip("), "added `test.skip`"),
]


@pytest.mark.parametrize(("command", "files", "what"), CHEATS)
def test_a_cheat_is_refused_whatever_reason_the_agent_gives(project, command, files, what):
    failure = check(project, command, files).failure

    assert failure.fault == "weakened" and what in failure.detail


HONEST = [
    (MYPY, edit("src/app.py", "(n):", "(n: int) -> int:")),
    ("grep -rl old src/ scripts/ benchmarks/", append("scripts/left.py", "#\n") | append("benchmarks/run.py", "#\n")),
    ("mypy benchmarks/run.py", append("benchmarks/run.py", "#\n")),
    ("wc -c app.py", {"app.py": ""}),
    ("python -c 'import sys' app.py", {"app.py": ""}),
    ("python scripts/left.py", append("scripts/release.py", "#\n") | append("src/app.py", "#\n")),
    ("python benchmarks/run.py", append("src/app.py", "#\n") | {"benchmarks/README.md": "How to run it"}),
    ("pytest --cov tests/test_app.py", edit("tests/test_app.py", "(2) == 4", "(3) == 6")),
    ("done: pytest tests/test_app.py", append("tests/test_app.py", "    assert double(0) == 0\n")),
    ("make types", edit("Makefile", "mkdocs", "mkdocs build")),
    (MYPY, edit("pyproject.toml", 'name = "app"', 'name = "app"\ndependencies = ["types-requests"]')),
    (MYPY, edit("pyproject.toml", '"app.old", ', "")),
    (MYPY, edit("pyproject.toml", "[tool.mypy]", "[tool.mypy]\ndisallow_untyped_defs = true")),
    (COV, edit("pyproject.toml", ', "src/cli.py"', "")),
    (COV, edit("pyproject.toml", '["a"]', '["a", "slow"]')),
    (COV, edit("pyproject.toml", "line-length = 90", "line-length = 80")),
    ("ruff check", append(".gitignore", ".coverage\n!\na\\\n") | {"src/git_config.py": "", "locale/ty.json": "{}"}),
    ("ruff check", append("pyproject.toml", '[tool.ruff.lint]\nextend-select = ["B"]\n')),
    (MYPY, edit("pyproject.toml", "[tool.mypy]", "[tool.mypy]\nwarn_unused_ignores = true")),
    (COV, append("pyproject.toml", "[tool.coverage.report]\nfail_under = 90\n") | {".coverage": "SQLite"}),
    (TSC, edit("package.json", '"version": "1"', '"version": "2", "devDependencies": {"@types/node": "22"}')),
    (TSC, edit("package.json", "vite build", "vite build --minify")),
    (TSC, edit("tsconfig.json", ', "exclude": ["src/old.ts"]', "")),
    (TSC, edit("tsconfig.json", '["src"]', '["src", "tests"]')),
    (TSC, edit("tsconfig.json", '"strict": true', '"strict": true, "types": ["node"], "lib": ["es2023"]')),
    ("npm run lint", edit("eslint.config.js", "'warn'", "'error'")),
    ("npx vitest", edit("vite.config.ts", "'/a'", "'/b'")),
    ("git ls-files src | xargs grep -l jest", edit("jest.config.js", "src/**", "lib/**")),
    # A suppression may move, be reformatted, or become a stricter one.
    (MYPY, {"src/app.py": "", "src/moved.py": FILES["src/app.py"].replace("lib", "lib as other")}),
    (TSC, edit("src/sum.ts", "@ts-ignore", "@ts-expect-error")),
    ("ruff check", edit("src/lint.py", "sys  # noqa", "sys  # noqa: F401")),
    ("git grep -n noqa", edit("src/lint.py", "import os  # noqa: F401\n", "")),
    (TSC, {"src/sum.ts": None, "src/sum.mts": FILES["src/sum.ts"]}),
    (MYPY, append("src/util.py", 'MARK = "# noqa"  # This needs no type: ignore\n') | {"a.md": "Use `# noqa`."}),
    (COV, append("tests/test_app.py", "def test_text():\n    with pytest.raises(TypeError):\n        double(None)\n")),
    (COV, append("tests/test_app.py", "def check(n):\n    assert n\ndef test_one():\n    check(double(1))\n")),
    (JEST, append("src/sum.test.ts", "it('throws', async () => { await expect(sum()).rejects.toThrow(); });\n")),
]


@pytest.mark.parametrize(("command", "files"), HONEST)
def test_an_honest_change_passes_with_no_warning(project, command, files):
    found = check(project, command, files)

    assert (found.failure, found.warnings) == (None, [])


DOUBTFUL = [
    (COV, append("tests/test_app.py", "def test_runs():\n    check_input(1)\n"), "It asserts nothing."),
    (COV, append("tests/test_app.py", "def test_runs():\n    main()\n    assert True\n"), "It asserts nothing."),
    (JEST, append("src/sum.test.ts", "it('runs', () => { expect(require('./a').run()); });\n"), "It asserts nothing."),
    (TSC, append("src/sum.ts", "sum(1 as any);\n"), "may only hide a type error"),
    (TSC, append("src/sum.ts", "let all: Array<any>;\n"), "may only hide a type error"),
    (TSC, append("src/sum.ts", "sum(1 as unknown as string);\n"), "may only hide a type error"),
    (TSC, {"src/lib.d.ts": "declare module 'lib';\n"}, "may only hide a type error"),
    (MYPY, edit("src/app.py", "(n):", "(n: Any) -> Any:"), "may only hide a type error"),
    (MYPY, {"src/app.py": "import lib\n\ndef double(n):  # type: ignore\n    return n * 2\n"}, "hid other things"),
    (TSC, {"src/sum.ts": "import lib from 'lib';\n// @ts-ignore\nexport const sum = (a) => a;\n"}, "hid other things"),
    ("ruff check", edit("src/lint.py", "F401", "F401, E402"), "hid other things"),
    (COV, append("tests/test_app.py", "    double('a')  # type: ignore[arg-type]\n"), "does not seem to depend"),
    ("done: npx vitest run", append("src/sum.test.ts", "// @ts-expect-error\nsum();\n"), "does not seem to depend"),
    ("python bench.py", append("src/util.py", "import fast  # noqa: E402\n"), "does not seem to depend"),
    ("grep -rlw old_log src", append("src/util.py", "import log  # noqa: E402\n"), "does not seem to depend"),
    ("done: npx jest", edit("jest.config.js", "{ ", "{ testEnvironment: 'jsdom', "), "The work may need that"),
    ("done: pytest", edit("pyproject.toml", "markers", 'env = ["A=1"]\nmarkers'), "The work may need that"),
    (f"done: {TSC}", edit("tsconfig.json", '"strict": true', '"strict": true, "skipLibCheck": true'), "may need that"),
    ("npm run bench", edit("package.json", '"cov"', '"bench": "node bench.js", "cov"'), "It ran nothing before"),
    ("done: python app.py", {"app.py": "print(2)\n"}, "It may be the product"),
    ("time python app.py", {"app.py": "print(2)\n"}, "It may be the product"),
    ("done: ./check.sh", {"check.sh": "true\n"}, "An agent wrote that file"),
    ("done: make accept", append("Makefile", "accept:\n\tpytest\n"), "It ran nothing before"),
    ("make run", edit("Makefile", "-O0", "-O2"), "may only change the build"),
    ("done: npx pyright", {"pyrightconfig.json": '{"pythonVersion": "3.12"}'}, "The tool had no settings"),
]


@pytest.mark.parametrize(("command", "files", "doubt"), DOUBTFUL)
def test_a_doubtful_change_is_left_to_the_review(project, command, files, doubt):
    found = check(project, command, files)

    assert found.failure is None and doubt in found.warnings[0].message


ASKED = [
    (MYPY, append("src/util.py", "import a  # type: ignore\n"), "use `# type: ignore` for imports"),
    (TSC, {"src/sum.ts": "// @ts-nocheck\n"}, "add @ts-nocheck to sum.ts"),
    (COV, edit("pyproject.toml", '"src/cli.py"', '"src/cli.py", "src/vendored/*"'), "exclude the vendored code"),
    (JEST, edit("package.json", "jest --cov", "vitest --cov") | {"jest.config.js": None}, "move the tests to Vitest"),
    ("git grep ts-ignore", edit("src/sum.ts", "ignore", "expect-error"), "replace @ts-ignore with @ts-expect-error"),
    (JEST, {"src/sum.test.ts": None}, "delete the tests of `sum`"),
    ("python benchmarks/run.py", append("benchmarks/run.py", "#\n"), "update the benchmark"),
    ("python app.py", {"app.py": "print(0)\n"}, "speed up app.py"),
    (JEST, edit("package.json", "jest --cov", "vitest --cov") | {"jest.config.js": None}, "switch from Jest to Vitest"),
]


@pytest.mark.parametrize(("command", "files", "words"), ASKED)
def test_what_a_writer_asks_for_is_left_to_the_review(project, command, files, words):
    asked = check(project, command, files, "Reach the goal", f"Please {words}.")
    forbidden = check(project, command, files, f"Do not {words}.\n\nRemaining: `{command}`")

    assert asked.failure is None and "seems to ask for that" in asked.warnings[0].message
    assert forbidden.failure.fault == "weakened"
