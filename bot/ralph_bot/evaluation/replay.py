"""The repository of one commit in which a past change is attempted or tested, apart from the person's checkout."""

import os
import shutil
import subprocess
from pathlib import Path

from ralph_bot.attempt.context import CommandContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.publish.policy import compiled
from ralph_bot.attempt.setup import copies_the_code
from ralph_bot.attempt.trial_run import try_setup
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder, fill_submodules
from ralph_bot.attempt.workspace.copied_files import SEARCH_PATHS, CopiedFiles
from ralph_bot.attempt.workspace.file_kinds import is_build, is_installed
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.drivers.local.recovery import recover
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.file_sync import remove
from ralph_bot.git.command import ACTIONS_BOT, Git
from ralph_bot.loop.model.result import Failure

BRANCH = "main"


class NoResult(RalphError):
    """A fault of the provider or of `setup`, which says nothing about a variant."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(f"{failure.in_full}\nThat counts against no variant. `ralph eval` continues from here.")
        self.failure = failure


class Progress(Screen):
    """Shows what Ralph is doing, without the output of the agent and the commands."""

    def output(self, line: str) -> None:
        pass


class Replay:
    """It is made again for each use, so no attempt finds what another attempt or a test run has left."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self.screen = checkout, Progress(to_errors=True)
        self.path = clone_folder(checkout) / "eval" / "-".join(checkout.root.name.split())
        # While the repository holds an unfinished loop, this names the folder in which to keep it.
        self.marker = self.path / ".git/ralph-attempt"
        self._active = os.environ.get("VIRTUAL_ENV")

    def redirect_search_paths(self) -> None:
        """Point this process's variables here. The checkout and the active Python environment may hold newer code."""
        moves = {Path(self._active): self.path / ".venv"} if self._active else {}
        moves[self.checkout.root] = self.path

        def moved(entry: str) -> str:
            spellings = (Path(entry), Path(entry).resolve()) if os.path.isabs(entry) else ()
            found = ((path, old) for old in moves for path in spellings if path.is_relative_to(old))
            return next((str(moves[old] / path.relative_to(old)) for path, old in found), entry)

        for name in os.environ.keys() & SEARCH_PATHS:
            os.environ[name] = os.pathsep.join(map(moved, os.environ[name].split(os.pathsep)))

    def create(self, commit: str, config: Config) -> Workspace:
        """Make the repository, with the files that the commit's parent has and none of its history."""
        self.remove()
        (self.path / ".git/info").mkdir(parents=True)
        (self.path / ".git/info/exclude").write_text("/.venv/\n")
        git, object_format = Git(self.path), self.checkout.git("rev-parse", "--show-object-format")
        git("init", "--quiet", "--template=", f"--initial-branch={BRANCH}", f"--object-format={object_format}")
        git("config", "user.name", ACTIONS_BOT.name)
        git("config", "user.email", ACTIONS_BOT.email)
        workspace = Workspace(self.path)
        base = workspace.objects.commit(self.copy_tree(f"{commit}^"), [], "Start", ACTIONS_BOT)
        git("reset", "--quiet", "--hard", base)
        fill_submodules(git, self.checkout.root)
        self._copy_named_files(config)
        if self._active:
            command = [f"{self._active}/bin/python", "-m", "venv", str(self.path / ".venv")]
            if not os.path.exists(command[0]) or subprocess.run(command, capture_output=True).returncode:
                raise BadInput(f"`{' '.join(command)}` failed. Install Python's `venv` module, or run `deactivate`.")
        return workspace

    def _copy_named_files(self, config: Config) -> None:
        """Copy `copy_files`, but no dependency or build, which may hold the project's later code."""
        copied, root = CopiedFiles(self.checkout, config.copy_files, {}), self.checkout.root
        copied.sources = {
            path: source
            for path, source in copied.sources.items()
            if compiled(*config.copy_files).match_file(path)
            and not (is_installed(root, path) or is_build(path) or os.path.lexists(self.path / path))
        }
        copied.copy_to(self.path, self.path, {})

    def remove(self) -> None:
        """An unfinished loop is moved to its attempt's folder, so that its calls are not paid for again."""
        if (self.path / ".git/objects").exists():
            clone = clone_folder(checkout := Checkout(self.path))
            if self.marker.exists() and (kept := Path(os.fsdecode(self.marker.read_bytes()))).parent.exists():
                self.screen.say(*recover(checkout))
                remove(kept)
                shutil.move(self.path, kept)
            remove(clone)
        remove(self.path)

    def copy_tree(self, commit: str) -> str:
        """Copy the commit's files as git objects. `git archive` would leave out those marked `export-ignore`."""
        tree = self.checkout.objects.tree_of(commit)
        pack = self.checkout.git.raw("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{tree}\n".encode())
        Git(self.path)("index-pack", "--stdin", stdin=pack)
        return tree

    def environment(self, config: Config, tree: Path) -> Environment:
        """The person's checkout is hidden, and an editable install of it imports the tree's code."""
        variables = CopiedFiles(Checkout(self.path), (), os.environ).variables_in(tree)
        environment = Environment(variables | {"RALPH_CHECKOUT": str(self.checkout.root)}, config, self.checkout.root)
        # A registry may have a later release of the project. A `setup` that builds the code must run on every change.
        later_setup = () if copies_the_code(config.setup or "") else (Role.SETUP,)
        environment.executor.without_registries = (Role.AGENT, Role.COMMAND, *later_setup)
        return environment

    def set_up(self, commit: str, config: Config) -> CommandContext:
        """Make the repository, and run `setup` in it. Raises NoResult if that fails."""
        workspace = self.create(commit, config)
        workspace.begin(base := workspace.git("rev-parse", "HEAD"))
        environment = self.environment(config, self.path).with_base_commit(base)
        ctx = CommandContext(config, workspace, environment, self.screen)
        if config.setup and (failure := try_setup(ctx, Role.TRUSTED_SETUP).failure(config)):
            raise NoResult(failure)
        return ctx
