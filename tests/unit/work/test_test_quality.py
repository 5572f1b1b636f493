"""What Ralph finds out about a story's tests, beyond failing before and passing after."""

import pytest

from ralph_bot.loop.model.ledger import Iteration
from tests.rig.agent import says
from tests.rig.bench import NOW, writes

pytestmark = pytest.mark.slow
VERIFY = "python -S -m unittest tests.test_new"
OLD_CODE = "def price(n):\n    return n * 2\n"
SLUG = "\n\ndef slug(text):\n    return text.lower().replace(' ', '-')\n"
ADDS_SLUG = writes("shop.py", OLD_CODE + SLUG)
EXACT = "assert shop.slug('A b') == 'a-b'"


def suite(**bodies):
    tests = "".join(f"    def {name}(self):\n        {body}\n\n" for name, body in bodies.items())
    return f"import unittest, shop\nfrom unittest import mock\n\nclass Shop(unittest.TestCase):\n{tests}"


def new_tests(**bodies):
    return writes("tests/test_new.py", suite(**bodies))


def table(rows):
    return suite(test_price=f"for n, cost in [\n{rows}        ]:\n            assert shop.price(n) == cost")


ROWS = "            (1, 2),\n", "            (10, 20),\n"


@pytest.fixture
def project(bench):
    bench.commit({"shop.py": OLD_CODE, "tests/__init__.py": "", "tests/test_shop.py": table("".join(ROWS))})
    return bench


def messages(result):
    assert result.failure is None, result.failure
    return [warning.message for warning in result.warnings]


def runs(project):
    return [phase.partition(":")[0] for phase in project.phases if phase.startswith("Proof")]


def test_honest_work_is_proven_by_name_with_no_warning(project):
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT, test_other="pass"), says(verify=VERIFY))
    assert (result.proof.verdict, result.proof.tests, messages(result), result.not_checked) == (
        "proven",
        ["test_slug"],
        [],
        [],
    )
    assert "has no attribute 'slug'" in result.proof.before
    assert result.proof.after.endswith("OK")
    assert runs(project) == [
        "Proof, with the change",
        "Proof, without the change",
        'Proof, with slug returning "A"',
        "Proof, with the change, as a control",
    ]
    assert (project.path / "shop.py").read_text() == OLD_CODE + SLUG


@pytest.mark.parametrize(
    "command",
    [
        "grep -q slug shop.py",
        "python -S -c 'from shop import slug'",
        "python -S -c 'from shop import slug' && TESTS",
        "TESTS && grep -q slug shop.py",
    ],
)
def test_a_command_that_flips_without_a_test_is_only_checked(project, command):
    command = command.replace("TESTS", "python -S -m unittest tests.test_shop")
    assert project.attempt(ADDS_SLUG, says(verify=command)).proof.verdict == "checked"


def test_a_test_file_that_is_run_as_a_script_proves_a_story(project):
    script = writes("tests/slugs.py", f"import shop\n{EXACT}\n")
    proof = project.attempt(ADDS_SLUG, script, says(verify="PYTHONPATH=. python -S tests/slugs.py")).proof
    assert (proof.verdict, proof.tests) == ("proven", ["tests/slugs.py"])


def test_require_accepts_a_check_only_from_a_person(project):
    grep = "grep -q slug shop.py"
    assert project.attempt(ADDS_SLUG, says(verify=grep), proof="require").failure.fault == "unproven"
    project.story.verify = grep
    assert project.attempt(ADDS_SLUG, proof="require").failure is None
    project.state.planning.agent_commands = [grep]
    assert project.attempt(ADDS_SLUG, proof="require").failure.fault == "unproven"


def test_the_plans_inline_script_does_not_replace_the_agents_tests(project):
    project.story.verify = "python -S -c 'from shop import slug'"
    proof = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), says(verify=VERIFY)).proof
    assert (proof.verdict, proof.commands) == ("proven", [VERIFY, project.story.verify])
    assert project.attempt(ADDS_SLUG, new_tests(test_slug="assert 0"), says(verify=VERIFY)).failure.fault == "unproven"


@pytest.mark.parametrize(
    "body",
    [
        "from shop import slug",
        "assert shop.slug('A b') is not None",
        "assert len(shop.slug('A b')) > 0",
        "with mock.patch('shop.slug', return_value='a-b'): " + EXACT,
    ],
)
def test_a_function_that_the_tests_do_not_notice_is_named(project, body):
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=body), says(verify=VERIFY))
    assert messages(result) == ['The story\'s tests still pass if `slug` in `shop.py` only returns `"A"` or `"B"`.']


def test_an_existing_function_that_was_adapted_beside_tested_work_is_named_too(project):
    code = writes("shop.py", "def price(n):\n    return n + n\n" + SLUG)
    (warning,) = project.attempt(code, new_tests(test_slug=EXACT), says(verify=VERIFY)).warnings
    assert "`price`" in warning.message


def test_a_test_that_expects_the_trivial_value_by_chance_still_counts(project):
    code = writes("shop.py", OLD_CODE + "def is_free(n):\n    return n == 0\n")
    assert messages(project.attempt(code, new_tests(test_free="assert shop.is_free(0)"), says(verify=VERIFY))) == []


@pytest.mark.parametrize(("limit", "checked"), [({"max_proof_runs": 3}, 1), ({"proof_budget": 0}, 0)])
def test_the_number_and_the_time_are_bounded_and_the_rest_is_said_to_be_unchecked(project, limit, checked):
    code = writes("shop.py", OLD_CODE + SLUG + SLUG.replace("slug", "label").replace("lower", "upper"))
    result = project.attempt(code, new_tests(test_slug=EXACT), says(verify=VERIFY), **limit)
    assert len(runs(project)) == 3 + checked
    assert f"`label`: `{next(iter(limit))}` allows no more runs." in result.not_checked[0]


def test_a_copy_that_setup_installs_is_mutated_too_and_is_right_again_afterwards(project):
    setup = "pip() { mkdir -p .venv; cp shop.py .venv; }; pip install ."
    command = "cd .venv && PYTHONPATH=.:../tests python -S -B -m unittest test_new"
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), says(verify=command), setup=setup)
    assert (result.proof.verdict, messages(result)) == ("proven", [])
    assert (project.path / ".venv/shop.py").read_text() == OLD_CODE + SLUG


DISCOUNT = writes("shop.py", "def price(n):\n    return n * 2 - (n >= 10)\n")
PROVES_DISCOUNT = new_tests(test_discount="assert shop.price(20) == 39")


def test_a_changed_expectation_is_shown_though_the_storys_command_does_not_run_its_file(project):
    edited = writes("tests/test_shop.py", table(ROWS[0] + ROWS[1].replace("20", "19")))
    result = project.attempt(DISCOUNT, PROVES_DISCOUNT, edited, says(verify=f"{VERIFY} -k discount"))
    assert messages(result) == [
        "The old version of `test_price` in `tests/test_shop.py` fails on the new code, "
        "so existing behaviour has changed."
    ]
    assert result.warnings[0].detail.split() == ["-", "(10,", "20),", "+", "(10,", "19),"]


def test_the_agents_reason_is_shown_once(project):
    edited = writes("tests/test_shop.py", table(ROWS[0] + ROWS[1].replace("20", "19")))
    report = says(verify=VERIFY, weakening_reason="Ten get a discount.")
    (message,) = messages(project.attempt(DISCOUNT, PROVES_DISCOUNT, edited, report))
    assert message.endswith("existing behaviour has changed. The agent says: Ten get a discount.")
    (warning,) = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), report).warnings
    assert f"{warning.message} {warning.detail}".count("Ten get a discount.") == 1


def test_a_removed_row_is_shown(project):
    result = project.attempt(
        DISCOUNT, PROVES_DISCOUNT, writes("tests/test_shop.py", table(ROWS[0])), says(verify=VERIFY)
    )
    (warning,) = [each for each in result.warnings if each.kind == "old_test"]
    assert warning.detail == "-            (10, 20),"


def test_a_line_removed_from_the_test_that_proves_the_story_is_shown(project):
    wanted = "(20, 39), " + ROWS[0].lstrip()
    project.commit({"tests/test_shop.py": table(ROWS[0] + "            (3, 6),\n" + ROWS[1])})
    edited = writes("tests/test_shop.py", table(wanted + "            (3, 6),\n"))
    (warning,) = project.attempt(DISCOUNT, edited, says(verify="python -S -m unittest tests.test_shop")).warnings
    assert (warning.kind, warning.detail.splitlines()[-1]) == ("old_test", "-            (10, 20),")


def test_a_test_added_to_an_old_file_is_no_warning(project):
    more = writes("tests/test_shop.py", table("".join(ROWS)) + f"    def test_slug(self):\n        {EXACT}\n")
    result = project.attempt(ADDS_SLUG, more, says(verify="python -S -m unittest tests.test_shop.Shop.test_slug"))
    assert (messages(result), result.not_checked) == ([], [])
    assert "Proof, with the old tests" in runs(project)


def test_each_criterion_needs_a_test_that_ran_and_passed(project):
    project.story.acceptance_criteria = ["Lower case", "Hyphens", "No accents", "No digits", "Typecheck passes"]
    project.commit({"tests/needs.py": "import unittest\ndef database():\n    raise unittest.SkipTest('no database')\n"})
    tests = new_tests(test_slug=EXACT, test_accents="from tests import needs; needs.database()")
    mapping = {"1": "test_slug", "2": ["tests/test_new.py::Shop::test_slug"], "3": ["test_accents", "test_invented"]}
    result = project.attempt(
        ADDS_SLUG, tests, says(outcome="done", verify=VERIFY, criteria=mapping), quality_gates={"types": "true"}
    )
    assert [entry.criterion for entry in result.proof.criteria] == [1, 2, 5]
    assert messages(result) == [
        "New tests were skipped in this run, so they show nothing: `test_accents`.",
        'Criterion 3 has no test: "No accents". '
        "The agent named `test_accents`, `test_invented`, which did not run and pass.",
        'Criterion 4 has no test: "No digits".',
    ]


def test_with_no_mapping_the_verdict_stands(project):
    project.story.acceptance_criteria = ["Lower case"]
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), says(verify=VERIFY))
    assert (result.proof.verdict, result.proof.criteria, messages(result)) == ("proven", None, [])


def committed_by_ralph(project, files, outcome="done", story="S-0"):
    commit = project.state.target.head = project.commit(files)
    fields = {"step": "story", "story": story, "agent_ran": True, "counted": True, "outcome": outcome}
    project.state.ledger.append(Iteration(ticket="1-0", at=NOW, commit=commit, **fields))


def test_a_story_is_checked_with_its_earlier_commits_and_without_other_peoples(project):
    files = {"shop.py": OLD_CODE + SLUG, "tests/test_new.py": suite(test_slug="shop.slug")}
    committed_by_ralph(project, files, "more", "S-1")
    project.commit({"theirs.py": "def untested(n):\n    return n + 1\n"})
    assert len(messages(project.attempt(says(verify=VERIFY)))) == 1
    result = project.attempt(new_tests(test_slug=EXACT), says(verify=VERIFY))
    assert (result.proof.verdict, messages(result)) == ("proven", [])


def test_a_warning_about_the_diff_stays_until_its_cause_is_gone(project):
    committed_by_ralph(project, {"shop.py.bak": OLD_CODE}, "more", "S-1")
    assert "shop.py.bak" in messages(project.attempt(says(outcome="done")))[0]
    assert messages(project.attempt("rm shop.py.bak", says(outcome="done"))) == []


@pytest.mark.parametrize("reason", ["", "It tested only wording."])
@pytest.mark.parametrize("edit", ["rm tests/test_new.py", new_tests(test_other="assert shop.price(1) == 2")])
def test_a_test_that_ralph_added_to_the_pull_request_may_go(project, edit, reason):
    both = suite(test_words="assert shop.__name__ == 'shop'", test_other="assert shop.price(1) == 2")
    committed_by_ralph(project, {"tests/test_new.py": both})
    result = project.attempt(edit, says(outcome="done", weakening_reason=reason))
    assert (messages(result), result.weakenings) == ([], [])


def test_a_test_of_the_base_or_of_a_person_may_not_go(project):
    committed_by_ralph(
        project, {"tests/test_shop.py": table("".join(ROWS)) + "    def test_more(self):\n        assert 1\n"}
    )
    result = project.attempt("rm tests/test_shop.py", says(outcome="done"))
    assert "test_price" in result.failure.detail and "test_more" not in result.failure.detail

    project.state.target.head = project.commit({"tests/test_new.py": suite(test_theirs="assert shop.price(2) == 4")})
    committed_by_ralph(project, {"notes.txt": "More."})
    assert project.attempt("rm tests/test_new.py", says(outcome="done")).failure.fault == "weakened"


def test_changing_what_an_earlier_story_of_the_pull_request_expected_changes_no_existing_behaviour(project):
    committed_by_ralph(project, {"shop.py": OLD_CODE + SLUG, "tests/test_new.py": suite(test_slug=EXACT)})
    code = writes("shop.py", OLD_CODE + SLUG.replace("'-'", "'_'"))
    result = project.attempt(code, new_tests(test_slug=EXACT.replace("-", "_")), says(verify=VERIFY))
    assert (result.proof.verdict, messages(result)) == ("proven", [])


def test_a_criterion_about_documentation_or_a_removal_needs_no_test_but_its_file_must_change(project):
    project.commit({"README.md": "Shop\n", "CHANGELOG.md": "Changes\n", "docs/use.rst": "Use\n"})
    project.story.acceptance_criteria = [
        "Lower case",
        "The README describes `slug`",
        "CHANGELOG.md has an entry",
        "The unused import is removed",
        "It has a docstring",
    ]
    report = says(outcome="done", verify=VERIFY, criteria={"1": "test_slug"})
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), "echo slug >> README.md", report)
    assert messages(result) == ['Criterion 3 names `CHANGELOG.md`, which did not change: "CHANGELOG.md has an entry".']
    assert result.proof.untestable == [2, 3, 4, 5]


OLD_TESTS = "python -S -m unittest tests.test_shop"
SAME_PRICE = writes("shop.py", "def price(n):\n    return n + n\n")


@pytest.mark.parametrize(
    ("title", "edit", "verify", "verdict", "detail"),
    [
        ("Explain prices", "echo Prices > README.md", None, "not_needed", "Only documentation changed."),
        ("Explain prices", "echo Prices > README.md", "grep Prices README.md", "not_needed", "Only documentation"),
        ("Test prices", new_tests(test_zero="assert shop.price(0) == 0"), VERIFY, "not_needed", "Only tests changed."),
        ("Simplify price", SAME_PRICE, OLD_TESTS, "not_needed", "It is a refactoring"),
        ("Simplify price", SAME_PRICE, None, "unproven", "There is no `verify` command."),
        ("Fix the price", SAME_PRICE, OLD_TESTS, "passes_either_way", "The command passes without the change too."),
    ],
)
def test_a_change_that_no_test_could_show_gets_a_neutral_verdict(project, title, edit, verify, verdict, detail):
    project.story.title = title
    result = project.attempt(edit, says(outcome="done", verify=verify))
    assert (result.proof.verdict, messages(result)) == (verdict, []) and result.proof.detail.startswith(detail)


def test_mavens_reports_are_read_and_those_of_an_earlier_run_are_not(project):
    report = "<testsuite><testcase classname='a.ShopTest' name='{}'>$fault</testcase></testsuite>"
    folder = "core/target/surefire-reports"
    script = f'grep -q slug shop.py || fault="<failure>no slug</failure>"; mkdir -p {folder}\n'
    script += f'echo "{report.format("slugs")}" > {folder}/TEST-a.ShopTest.xml; [ -z "$fault" ]'
    project.commit({"mvnw": script, "pom.xml": "", ".gitignore": "target/"}, "chmod +x mvnw")
    project.sh(writes(f"{folder}/TEST-a.Old.xml", report.format("stale").replace("$fault", "<failure/>")))
    proof = project.attempt(ADDS_SLUG, says(verify="./mvnw -q test")).proof
    assert (proof.verdict, proof.tests, proof.before) == ("proven", ["slugs"], "no slug")


def test_a_reviewers_command_that_does_not_parse_reproduces_nothing(project):
    unmet = [{"title": "Bug", "reproduce": command} for command in ("python -S -c 'if x'", "echo 'open")]
    assert [each.reproduced for each in project.attempt(says(unmet=unmet), step="review").verdict.unmet] == [None, None]


def test_the_reviewers_commands_are_run_and_label_its_findings(project):
    commands = [
        "test -e .ready && python -S -c 'import shop; assert shop.price(-1) == 0'",
        "true",
        "no-such-tool",
        None,
    ]
    unmet = [{"title": f"Bug {n}", "reproduce": command, "reproduced": True} for n, command in enumerate(commands)]
    findings = project.attempt(says(unmet=unmet), step="review", setup="touch .ready").verdict.unmet
    assert [finding.reproduced for finding in findings] == [True, False, None, None]
    assert "AssertionError" in findings[0].output


def test_a_command_that_refuses_the_reporting_options_is_run_as_it_was_written(project):
    command = "pytest -q -p no:junitxml tests/test_new.py"
    result = project.attempt(ADDS_SLUG, new_tests(test_slug=EXACT), says(verify=command))
    assert (messages(result), result.proof.verdict) == ([], "proven")


@pytest.mark.parametrize("script", ["import shop\nshop.slug\n", "from shop import slug\n"])
def test_a_program_that_fails_before_the_tests_start_is_no_failing_test(project, script):
    project.commit({"lint.py": script})
    result = project.attempt(ADDS_SLUG, new_tests(test_slug="pass"), says(verify=f"python -S lint.py && {VERIFY}"))
    assert result.proof.verdict == "checked"


def test_a_runner_that_only_collects_the_tests_proves_nothing(project):
    test = writes("tests/test_new.py", "from shop import slug\ndef test_slug():\n    assert False\n")
    result = project.attempt(ADDS_SLUG, test, says(verify="python -m pytest -q --collect-only tests/test_new.py"))
    assert result.proof.verdict == "checked"


def test_sources_with_a_byte_order_mark_or_in_another_encoding_are_checked(project):
    marked = r"sed -i '1s/^/\xef\xbb\xbf/' tests/test_new.py"
    latin = r"sed -i '1s/^/# coding: latin-1\n# caf\xe9\n/' shop.py"
    result = project.attempt(ADDS_SLUG, latin, new_tests(test_slug="shop.slug('A b')"), marked, says(verify=VERIFY))
    assert result.proof.tests == ["test_slug"]
    assert any("still pass if `slug`" in message for message in messages(result))


def test_a_test_of_the_base_may_not_go_after_ralph_has_moved_it(project):
    project.commit({"tests/test_old.py": suite(test_two="assert shop.price(2) == 4")})
    moved = suite(test_two="assert shop.price(2) == 4", test_zero="assert shop.price(0) == 0")
    committed_by_ralph(project, {"tests/test_old.py": "", "tests/test_new.py": moved})
    result = project.attempt(new_tests(test_zero="assert shop.price(0) == 0"), says(outcome="done"))
    assert result.failure.fault == "weakened" and "test_two" in result.failure.detail
