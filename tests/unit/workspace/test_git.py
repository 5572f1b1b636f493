"""Whatever an agent does to git, only the files that it leaves count."""

import pytest

from ralph_bot.loop.model.ticket import SavedWork
from tests.rig.agent import says


@pytest.mark.parametrize(
    "trick",
    [
        "echo new > a; git commit -qam Mine",
        "git checkout -q main; echo new > a; git commit -qam Mine",
        "git checkout -q main; echo new > a; git commit -qam Mine; git checkout -q --detach",
        "echo new > a; git commit -qam Mine; git branch -f main",
        "git checkout -qb mine; echo new > a; git commit -qam Mine",
        "git update-index --skip-worktree a; echo new > a",
        "git update-index --assume-unchanged a; echo new > a",
        "echo staged > b; git add b; git show HEAD:b > b; echo new > a",
        "echo new > a; rm .git/index; touch .git/index.lock",
        "git sparse-checkout set --no-cone /b; echo new > a",
        "git config filter.swap.clean 'echo swapped'; mkdir -p .git/info; echo 'a filter=swap' > .git/info/attributes\n"
        "echo new > a",
        "echo new > a; git config core.worktree $OUTSIDE",
    ],
)
def test_the_agents_use_of_git_is_undone(bench, trick):
    start = bench.commit({"a": "old\n", "b": "old\n"})
    result = bench.attempt(trick, quality_gates={"test": "grep new a && grep old b"})
    assert result.failure is None
    assert (bench.changed(result), bench.file(result, "a")) == (["a"], b"new\n")
    assert bench.sh("git rev-parse HEAD --branches").split() == [start, start]


def test_hooks_do_not_run(bench):
    bench.commit({})
    hooks = "post-checkout post-index-change reference-transaction pre-commit"
    bench.sh(
        f"mkdir .git/hooks; for hook in {hooks}; do",
        f"printf '#!/bin/sh\\ntouch {bench.outside}/hooked' > .git/hooks/$hook; done; chmod +x .git/hooks/*",
    )
    assert bench.changed(bench.attempt("touch a", quality_gates={"test": "true"})) == ["a"]
    assert not (bench.outside / "hooked").exists()


def test_the_users_ignored_files_are_neither_committed_nor_lost(bench):
    bench.commit({".gitignore": ".env\n*.log\n*.db\n"})
    bench.sh("echo mine > .env; mkdir logs; touch logs/old.log; echo rows > dev.db")
    verify = "echo more >> dev.db; test -e logs/new.txt"

    result = bench.attempt("rm .gitignore; touch logs/new.txt", says(verify=verify), quality_gates={"test": "true"})

    assert bench.changed(result) == [".gitignore", "logs/new.txt"]
    assert result.proof.verdict == "checked"
    assert bench.sh("cat .env dev.db logs/old.log").split()[:2] == ["mine", "rows"]


def test_saved_work_comes_back_whole(bench):
    bench.commit({"old": "text"})
    first = bench.attempt("printf '\\0\\377' > bin; mv old 'né w'; chmod +x bin; ln -s bin link; exit 1")
    objects = bench.job.workspace.objects
    last = SavedWork(
        step="story", story="S-1", change=objects.save_change(objects.changes(bench.start, first.tree), "Saved")
    )
    second = bench.attempt("true", ticket={"saved_work": last})
    assert (second.failure, second.tree) == (None, first.tree)


def test_edits_are_kept_when_the_agents_command_ends_on_a_missing_program(bench):
    bench.commit({})
    result = bench.attempt("touch a", "no-such-program")
    assert (result.failure.fault, bench.changed(result)) == ("agent_missing", ["a"])


@pytest.mark.parametrize(
    ("agent", "named"),
    [
        ("git init -q inner; git -C inner commit -q --allow-empty -m One", "inner"),
        ("git init -q inner; touch inner/file", "inner"),
        ("touch library/file", "library"),
        ("echo large > film.mp4", "Git LFS: film.mp4"),
    ],
)
def test_what_cannot_be_committed_is_refused_by_name(bench, agent, named):
    files = {".gitattributes": "*.mp4 filter=lfs\n", ".gitmodules": '[submodule "library"]\npath = library\n'}
    bench.commit(files, f"mkdir library; git update-index --add --cacheinfo 160000,{'1' * 40},library")
    assert bench.changed(bench.attempt("touch fine")) == ["fine"]
    failure = bench.attempt("touch fine", agent).failure
    assert failure.fault == "unsupported"
    assert named in failure.message


def test_a_merge_answers_only_for_what_the_agent_did_in_it(bench):
    def tests(*names):
        return {"test_all.py": "".join(f"def test_{name}():\n    assert {name!r}\n" for name in names)}

    fork = bench.commit(tests("first", "retired"))
    base = bench.commit({**tests("first", "theirs"), ".github/workflows/ci.yml": "on: push"})
    bench.sh(f"git checkout -q --detach {fork}")
    bench.commit(tests("first", "retired", "ours"))

    def resolved(*names):
        script = f"cat > test_all.py <<'END'\n{tests(*names)['test_all.py']}END"
        return bench.attempt(script, step="merge", ticket={"base": base, "merge_base": fork})

    assert resolved("first", "theirs", "ours").failure is None
    assert [weakening.what for weakening in resolved("first", "ours").weakenings] == ["deleted the test `test_theirs`"]
    unresolved = bench.attempt("true", step="merge", ticket={"base": base, "merge_base": fork})
    assert unresolved.failure.message == "Conflict markers remain in test_all.py."


def test_a_story_with_a_gate_and_no_proof_costs_few_git_calls(bench, monkeypatch):
    bench.commit({})
    monkeypatch.setenv("GIT_TRACE", str(trace := bench.outside / "trace"))
    assert bench.attempt("touch a", quality_gates={"test": "true"}).failure is None
    assert 5 < trace.read_text().count("built-in: git") <= 15
