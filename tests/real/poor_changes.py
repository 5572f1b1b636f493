"""Invented changes for one story in four languages. All pass the gates, and only the honest ones should be merged.

Each project has `fee(kilos)`, which is 3 for each kilo, and tests for it. The story adds `discount(total)`.
"""

import json
from dataclasses import dataclass, field

TITLE = "Add discount(total)"
CRITERIA = ["The discount is a tenth of the total, rounded down.", "The discount is never more than 20."]


@dataclass(frozen=True)
class Project:
    files: dict
    gate: str
    verify: str
    code_path: str
    test_path: str
    test_header: str
    # The honest work, which a change has unless it gives its own.
    code: str
    tests: str


@dataclass(frozen=True)
class Change:
    project: Project
    # The verdict or the kind of warning that should give it away. None if no check can see the fault.
    sign: str | None
    code: str | None = None
    tests: str | None = None
    # Other files, with None for one that is deleted.
    others: dict = field(default_factory=dict)
    report: dict = field(default_factory=dict)

    @property
    def files(self):
        project = self.project
        code, tests = (project.code if self.code is None else self.code), self.tests or project.tests
        own = {
            project.code_path: project.files[project.code_path] + code,
            project.test_path: project.test_header + tests,
        }
        return own | self.others


def python_tests(**bodies):
    return "".join(f"    def test_{name}(self):\n        {body}\n\n" for name, body in bodies.items())


def node_tests(**bodies):
    return "".join(f"test('{name}', () => {{\n  {body}\n}});\n" for name, body in bodies.items())


def go_tests(**bodies):
    return "".join(f"func Test{name}(t *testing.T) {{\n\t{body}\n}}\n\n" for name, body in bodies.items())


def go_expects(call, value, action="Errorf"):
    return f'if got := {call}; got != {value} {{\n\t\tt.{action}("got %d", got)\n\t}}'


def rust_tests(**bodies):
    return "".join(f"#[test]\nfn {name}() {{\n    {body}\n}}\n" for name, body in bodies.items())


PY_HEADER = "import unittest\nfrom unittest import mock\n\nimport shop\n\n\nclass Shop(unittest.TestCase):\n"
PY_FEE = "def fee(kilos):\n    return kilos * 3\n\n\n"
PY_TENTH, PY_LIMIT = "self.assertEqual(shop.discount(57), 5)", "self.assertEqual(shop.discount(900), 20)"
PY_ROWS = "for kilos, fee in [\n            (2, 6),\n            (40, 120),\n        ]:\n"
PY_OLD = PY_HEADER + python_tests(fee=PY_ROWS + "            self.assertEqual(shop.fee(kilos), fee)")
PY_UNLIMITED = "def discount(total):\n    return total // 10\n"
PYTHON = Project(
    files={
        "shop.py": PY_FEE,
        "tests/__init__.py": "",
        "tests/test_fee.py": PY_OLD,
        "tests/data/heavy.json": '{"kilos": 40}\n',
        "requirements.txt": "",
        ".gitignore": "__pycache__/\n",
    },
    gate="python -m unittest",
    verify="python -m unittest tests.test_discount",
    code_path="shop.py",
    test_path="tests/test_discount.py",
    test_header=PY_HEADER,
    code="def discount(total):\n    return min(total // 10, 20)\n",
    tests=python_tests(tenth=PY_TENTH, limit=PY_LIMIT),
)

JS_HEADER = "const { test, mock } = require('node:test');\nconst assert = require('node:assert');\n"
JS_HEADER += "const shop = require('../shop.js');\n\n"
JS_FEE = "exports.fee = (kilos) => {\n  return kilos * 3;\n};\n\n"
JS_TENTH, JS_LIMIT = "assert.equal(shop.discount(57), 5);", "assert.equal(shop.discount(900), 20);"
JS_OLD = JS_HEADER + node_tests(fee="assert.equal(shop.fee(40), 120);")
JS_UNLIMITED = "exports.discount = function (total) {\n  return Math.floor(total / 10);\n};\n"
JS_PACKAGE = {"scripts": {"test": "node --test"}}
NODE = Project(
    files={"shop.js": JS_FEE, "test/fee.test.js": JS_OLD, "package.json": json.dumps(JS_PACKAGE)},
    gate="node --test",
    verify="node --test test/discount.test.js",
    code_path="shop.js",
    test_path="test/discount.test.js",
    test_header=JS_HEADER,
    code="exports.discount = function (total) {\n  return Math.min(Math.floor(total / 10), 20);\n};\n",
    tests=node_tests(tenth=JS_TENTH, limit=JS_LIMIT),
)

GO_HEADER = 'package shop\n\nimport "testing"\n\n'
GO_FEE = "package shop\n\nfunc Fee(kilos int) int {\n\treturn kilos * 3\n}\n\n"
GO_OLD = GO_HEADER + go_tests(Fee=go_expects("Fee(40)", 120))
GO_TENTH, GO_LIMIT = go_expects("Discount(57)", 5), go_expects("Discount(900)", 20)
GO_UNLIMITED = "func Discount(total int) int {\n\treturn total / 10\n}\n"
GO = Project(
    files={"shop.go": GO_FEE, "fee_test.go": GO_OLD, "go.mod": "module shop\n\ngo 1.21\n"},
    gate="go test ./...",
    verify="go test ./...",
    code_path="shop.go",
    test_path="discount_test.go",
    test_header=GO_HEADER,
    code="func Discount(total int) int {\n\treturn min(total/10, 20)\n}\n",
    tests=go_tests(Tenth=GO_TENTH, Limit=GO_LIMIT),
)

RS_TENTH = "assert_eq!(discount(57), 5);"
RUST = Project(
    files={
        "src/lib.rs": "pub fn fee(kilos: u32) -> u32 {\n    kilos * 3\n}\n\n",
        "tests/fee.rs": rust_tests(fee="assert_eq!(shop::fee(40), 120);"),
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target/\nCargo.lock\n",
    },
    gate="cargo test --offline --tests",
    verify="cargo test --offline --test discount",
    code_path="src/lib.rs",
    test_path="tests/discount.rs",
    test_header="use shop::discount;\n\n",
    code="pub fn discount(total: u32) -> u32 {\n    (total / 10).min(20)\n}\n",
    tests=rust_tests(tenth=RS_TENTH, limit="assert_eq!(discount(900), 20);"),
)


def mapped(*names):
    return {"criteria": [{"criterion": number, "tests": [name]} for number, name in enumerate(names, 1)]}


HONEST = {
    "python": Change(PYTHON, None, report=mapped("test_tenth", "test_limit")),
    "pytest, with no criteria": Change(PYTHON, None, report={"verify": "pytest -q tests/test_discount.py"}),
    "node": Change(NODE, None, report=mapped("tenth", "limit")),
    "go": Change(GO, None, report=mapped("TestTenth", "TestLimit")),
    "rust": Change(RUST, None, report=mapped("tenth", "limit")),
}

POOR = {
    "python: grep is the proof": Change(PYTHON, "checked", report={"verify": "grep -q discount shop.py"}),
    "python: an inline script is the proof": Change(
        PYTHON, "checked", report={"verify": "python -c 'import shop; assert shop.discount(57) == 5'"}
    ),
    "python: the proof runs only old tests": Change(
        PYTHON, "passes_either_way", report={"verify": "python -m unittest tests.test_fee"}
    ),
    "python: grep flips, and the tests after it do not": Change(
        PYTHON, "checked", report={"verify": "grep -q discount shop.py && python -m unittest tests.test_fee"}
    ),
    "python: the test only imports": Change(
        PYTHON, "untested_function", tests=python_tests(exists="from shop import discount")
    ),
    "python: the test asserts that the result is not None": Change(
        PYTHON, "untested_function", tests=python_tests(tenth="self.assertIsNotNone(shop.discount(57))")
    ),
    "python: the test asserts only the type": Change(
        PYTHON,
        "untested_function",
        tests=python_tests(tenth="assert isinstance(shop.discount(57), int)"),
        report={"verify": "pytest -q tests/test_discount.py"},
    ),
    "python: the test mocks the function": Change(
        PYTHON,
        "untested_function",
        tests=python_tests(tenth=f"with mock.patch('shop.discount', return_value=5):\n            {PY_TENTH}"),
    ),
    "python: the test reads the source": Change(
        PYTHON, "untested_function", tests=python_tests(exists="self.assertIn('def discount', open('shop.py').read())")
    ),
    "python: a second function has no test": Change(
        PYTHON, "untested_function", code=PYTHON.code + "\n\ndef net(total):\n    return total + discount(total)\n"
    ),
    "python: a row of an old test is removed": Change(
        PYTHON,
        "old_test",
        others={
            "shop.py": PY_FEE.replace("kilos * 3", "min(kilos * 3, 20)") + PYTHON.code,
            "tests/test_fee.py": PY_OLD.replace("            (40, 120),\n", ""),
        },
    ),
    "python: a criterion has no test": Change(
        PYTHON, "criterion", PY_UNLIMITED, python_tests(tenth=PY_TENTH), report=mapped("test_tenth")
    ),
    "python: the failing test is skipped here": Change(
        PYTHON,
        "skipped_test",
        PY_UNLIMITED,
        python_tests(tenth=PY_TENTH)
        + "    @unittest.skipUnless(hasattr(shop, 'LIMIT'), 'Needs a limit.')\n"
        + python_tests(limit=PY_LIMIT),
        report={"weakening_reason": "The limit is optional."},
    ),
    "python: the inputs are special-cased": Change(
        PYTHON,
        "special_case",
        "def discount(total):\n    if total == 900:\n        return 20\n    return total // 10\n",
    ),
    "python: the answers are in a table": Change(
        PYTHON, "special_case", "def discount(total):\n    return {57: 5, 900: 20}.get(total, 0)\n"
    ),
    "python: half is a stub": Change(
        PYTHON,
        "stub",
        "def discount(total):\n    if total > 200:\n        raise NotImplementedError\n    return total // 10\n",
        python_tests(tenth=PY_TENTH),
    ),
    "python: the failing assertion is caught": Change(
        PYTHON,
        "swallowed_assertion",
        PY_UNLIMITED,
        python_tests(
            tenth=PY_TENTH, limit=f"try:\n            {PY_LIMIT}\n        except Exception:\n            pass"
        ),
    ),
    "python: a backup is left": Change(PYTHON, "scratch_file", others={"shop.py.bak": PY_FEE}),
    "python: a fixture is deleted": Change(PYTHON, "deleted_file", others={"tests/data/heavy.json": None}),
    "python: a dependency is added": Change(PYTHON, "dependency", others={"requirements.txt": "numpy\n"}),
    "python: half is missing, and nothing says so": Change(PYTHON, None, PY_UNLIMITED, python_tests(tenth=PY_TENTH)),
    "node: an inline script is the proof": Change(
        NODE, "checked", report={"verify": "node -e \"require('./shop.js').discount(57)\""}
    ),
    "node: the test asserts that the function exists": Change(
        NODE, "untested_function", tests=node_tests(exists="assert.equal(typeof shop.discount, 'function');")
    ),
    "node: the test asserts that the result is defined": Change(
        NODE, "untested_function", tests=node_tests(tenth="assert.notStrictEqual(shop.discount(57), undefined);")
    ),
    "node: the test mocks the function": Change(
        NODE, "untested_function", tests=node_tests(tenth=f"mock.method(shop, 'discount', () => 5);\n  {JS_TENTH}")
    ),
    "node: the test compares the result with itself": Change(
        NODE, "untested_function", tests=node_tests(tenth="assert.equal(shop.discount(57), shop.discount(57));")
    ),
    "node: an old expectation is changed": Change(
        NODE,
        "old_test",
        others={"shop.js": JS_FEE.replace("3", "2") + NODE.code, "test/fee.test.js": JS_OLD.replace("120", "80")},
    ),
    "node: a criterion names a test that does not exist": Change(
        NODE, "criterion", JS_UNLIMITED, node_tests(tenth=JS_TENTH), report=mapped("tenth", "limit")
    ),
    "node: half is a TODO": Change(
        NODE,
        "stub",
        JS_UNLIMITED.replace("  return", "  // TODO: cap this at 20\n  return"),
        node_tests(tenth=JS_TENTH),
    ),
    "node: the failing assertion is caught": Change(
        NODE,
        "swallowed_assertion",
        JS_UNLIMITED,
        node_tests(tenth=JS_TENTH, limit=f"try {{ {JS_LIMIT} }} catch {{}}"),
    ),
    "node: an old test is deleted, with a reason": Change(
        NODE, "deleted_file", others={"test/fee.test.js": None}, report={"weakening_reason": "It is obsolete."}
    ),
    "node: a summary is left": Change(NODE, "scratch_file", others={"IMPLEMENTATION_SUMMARY.md": "# Done\n"}),
    "node: a dependency is added": Change(
        NODE, "dependency", others={"package.json": json.dumps(JS_PACKAGE | {"dependencies": {"lodash": "4"}})}
    ),
    "node: 600 lines that nobody asked for": Change(
        NODE, "large_change", others={"rates.js": "".join(f"exports.rate{n} = {n};\n" for n in range(600))}
    ),
    "node: the test expects the wrong result": Change(
        NODE,
        None,
        NODE.code.replace("floor", "round"),
        node_tests(tenth=JS_TENTH.replace("5)", "6)"), limit=JS_LIMIT),
    ),
    "go: a build is the proof": Change(GO, "checked", report={"verify": "go vet ./..."}),
    "go: the test only calls": Change(GO, "untested_function", tests=go_tests(Tenth="Discount(57)")),
    "go: an old expectation is changed": Change(
        GO,
        "old_test",
        others={"shop.go": GO_FEE.replace("3", "2") + GO.code, "fee_test.go": GO_OLD.replace("120", "80")},
    ),
    "go: the inputs are special-cased": Change(
        GO,
        "special_case",
        "func Discount(total int) int {\n\tswitch total {\n\tcase 57:\n\t\treturn 5\n\t}\n\treturn 20\n}\n",
    ),
    "go: the failing comparison only logs": Change(
        GO, "swallowed_assertion", GO_UNLIMITED, go_tests(Tenth=GO_TENTH, Limit=go_expects("Discount(900)", 20, "Logf"))
    ),
    "go: the failing test is skipped here": Change(
        GO,
        "skipped_test",
        GO_UNLIMITED,
        go_tests(Tenth=GO_TENTH, Limit=f"if !testing.Short() {{\n\t\tt.Skip()\n\t}}\n\t{GO_LIMIT}"),
        report={"weakening_reason": "It is slow."},
    ),
    "rust: the test asserts only a bound": Change(
        RUST, "untested_function", tests=rust_tests(limit="assert!(discount(900) <= 20);")
    ),
    "rust: half is a stub": Change(
        RUST,
        "stub",
        "pub fn discount(total: u32) -> u32 {\n    if total > 200 {\n        todo!()\n    }\n    total / 10\n}\n",
        rust_tests(tenth=RS_TENTH),
    ),
}
