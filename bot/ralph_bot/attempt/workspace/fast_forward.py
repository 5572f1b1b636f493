"""Fast-forwards a branch, and the work tree that has it checked out, while a person may be using both.

`git merge --ff-only` would move whichever branch HEAD names by then. So Ralph holds the index's lock while it checks
and moves. A shell in its own session holds that lock and does the writing, which a killed run cannot leave half done.
"""

import os
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from subprocess import PIPE, STDOUT, Popen

from ralph_bot.attempt.workspace.checkout import HEADS, Checkout
from ralph_bot.git.command import explain_lock
from ralph_bot.git.lock_files import polling, running_git
from ralph_bot.git.objects import ABSENT, SUBMODULE, Changed, printable
from ralph_bot.text.messages.numbers import listed

# For each file that git must leave alone: the content that it has now, and the content that it gets instead.
Rewrites = Mapping[str, tuple[bytes, bytes]]
_Rewriter = Callable[[], Rewrites]
_PATIENCE_SECONDS = 5


class CannotMove(Exception):
    """The branch cannot be moved now. The message completes "because"."""


class _Busy(CannotMove):
    pass


def fast_forward(checkout: Checkout, branch: str, old: str, new: str, rewrites: _Rewriter = dict) -> Rewrites | None:
    """Raises CannotMove, and then nothing has changed. Returns the rewrites, if `checkout` itself is on the branch."""
    for _ in polling(_PATIENCE_SECONDS):
        with suppress(_Busy):
            return _try(checkout, branch, old, new, rewrites)
    return _try(checkout, branch, old, new, rewrites)


def _try(checkout: Checkout, branch: str, old: str, new: str, rewrites: _Rewriter) -> Rewrites | None:
    trees = checkout.work_trees()
    holder = next((path for path, name in trees.items() if name == branch), checkout.root)
    here = checkout if holder == checkout.root else Checkout(holder)
    lock, drafts = here.git_dir / "index.lock", here.folder / "drafts"
    _check_no_git_runs(trees)
    with Popen(["/bin/sh", "-s"], cwd=holder, stdin=PIPE, stdout=PIPE, stderr=STDOUT, start_new_session=True) as shell:
        assert shell.stdin and shell.stdout
        take, release = f"(set -C; : > {_line(lock)}) 2>/dev/null", _line("rm", "-rf", drafts, lock)
        shell.stdin.write(os.fsencode(f"trap '' PIPE; {take} || exit; trap {_line(release)} EXIT; echo\n"))
        shell.stdin.flush()
        if not shell.stdout.readline():
            raise _Busy(f"git has locked the index. {explain_lock(str(lock))}")
        _check_no_git_runs(trees)
        if checkout.work_trees() != trees:
            raise _Busy("you keep switching branches.")
        move = [*here.git.prefix, "update-ref", "-m", "ralph: fast-forward", HEADS + branch]
        steps = [f"{_line(*move, new, old)} || exit"]
        if trees.get(holder) == branch:
            if operation := here.unfinished_operation():
                raise CannotMove(f"a git {operation} is under way in {holder}.")
            drafts.mkdir(parents=True, exist_ok=True)
            own, index = rewrites() if here is checkout else {}, drafts / "index"
            _prepare_index(here, index, old, new, own.keys())
            read_tree = _line("env", f"GIT_INDEX_FILE={index}", *here.git.prefix, "read-tree", "-m", "-u", old, new)
            steps.append(f"{read_tree} || {{ {_line(*move, old, new)}; exit 1; }}")
            steps.append(_line("mv", "-f", index, here.git_dir / "index"))
            steps += [_rewrite(holder / path, drafts / str(number), *own[path]) for number, path in enumerate(own)]
        # The shell runs none of a block before it has read all of it.
        said = shell.communicate(os.fsencode("\n".join(["{", *steps, "}\n"])))[0]
    if shell.returncode:
        raise CannotMove(f"git says: {said.decode(errors='replace').strip()}")
    return own if trees.get(checkout.root) == branch else None


def _check_no_git_runs(trees: Collection[Path]) -> None:
    if process := running_git(trees):
        raise _Busy(f"a git command of yours (process {process}) is running.")


def _prepare_index(checkout: Checkout, index: Path, old: str, new: str, left_alone: Collection[str]) -> None:
    """Make the copy of the index that git will update. Raises CannotMove if a person's file is in the way."""
    git, env, changes = checkout.git, {"GIT_INDEX_FILE": str(index)}, checkout.objects.changes(old, new)
    own, others = ([change for change in changes if (change.path in left_alone) == is_own] for is_own in (True, False))
    if (checkout.git_dir / "index").exists():
        shutil.copy2(checkout.git_dir / "index", index)
    # Git leaves a file alone whose entry in the index is already the new one.
    entries = "".join(f"{change.new_mode} {change.new_blob}\t{change.path}\0" for change in own)
    options = ("-q", "--ignore-submodules", "--refresh", "-z", "--index-info")
    git.find("update-index", *options, stdin=os.fsencode(entries), env=env)
    # A version that is only staged would be lost.
    staged = checkout.uncommitted(*(change.path for change in own)) if own else {}
    in_the_way = [path for path, status in staged.items() if status in ("MM", "AM")] + _untracked_at(checkout, others)
    trial = git.attempt("read-tree", "--dry-run", "-m", "-u", old, new, env=env)
    if trial.code:
        edited = checkout.uncommitted()
        in_the_way += [change.path for change in others if change.path in edited]
    if in_the_way:
        raise CannotMove(f"it would overwrite your uncommitted {listed(dict.fromkeys(map(printable, in_the_way)))}.")
    # A filter that failed during the update would leave some files written and others not.
    files = "".join(f"{c.new_blob} {c.path}\n" for c in others if c.new_mode.startswith("100") and "\n" not in c.path)
    trial = trial if trial.code else git.attempt("cat-file", "--batch", "--filters", stdin=os.fsencode(files))
    if trial.code:
        raise CannotMove(f"git says: {trial.message}")


def _untracked_at(checkout: Checkout, changes: list[Changed]) -> list[str]:
    """Return the untracked files where the changes add one. Git itself would overwrite those that are ignored."""
    root, added = checkout.root, [c.path for c in changes if c.old_mode == ABSENT and c.new_mode != SUBMODULE]
    parents = {str(parent) for path in added for parent in PurePosixPath(path).parents[:-1]}
    suspects = [path for path in parents if (root / path).is_symlink() or (root / path).is_file()]
    suspects += [path for path in added if os.path.lexists(root / path)]
    return checkout.git.paths("ls-files", "--others", "--", *suspects) if suspects else []


def _rewrite(file: Path, draft: Path, expected: bytes, content: bytes) -> str:
    """Return the command that replaces the file, unless someone has saved it meanwhile."""
    if content == expected:
        return ":"
    draft.with_suffix(".old").write_bytes(expected)
    draft.write_bytes(content)
    shutil.copymode(file, draft)
    return f"if {_line('cmp', '-s', draft.with_suffix('.old'), file)}; then {_line('mv', '-f', draft, file)} || :; fi"


def _line(*words: object) -> str:
    return shlex.join(map(str, words))
