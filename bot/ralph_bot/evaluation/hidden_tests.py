"""Judges a tree with the real change's tests, and with its scripts and settings for the gates."""

import re
from collections.abc import Iterator

from ralph_bot.attempt.context import CommandContext
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.publish.policy import compiled
from ralph_bot.attempt.setup import outdates_setup
from ralph_bot.attempt.test_run import TestRun, run_tests
from ralph_bot.attempt.trial_run import try_setup
from ralph_bot.attempt.verify.weakening.commands import run_by
from ralph_bot.attempt.verify.weakening.settings import is_settings
from ralph_bot.evaluation.replay import NoResult
from ralph_bot.project.files import Project
from ralph_bot.project.makefiles import MAKEFILES
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import INTERPRETER, SHELLS

_RECIPES = (*MAKEFILES, "*.mk", "[jJ]ustfile", ".justfile", "Taskfile.y*ml", "Rakefile", "noxfile.py")


class HiddenTests:
    def __init__(self, ctx: CommandContext, answer: str) -> None:
        """The work tree must hold the files from before the change. `answer` is the tree of the real change."""
        self._ctx, self._answer, config, workspace = ctx, answer, ctx.config, ctx.workspace
        paths = frozenset(path for path in workspace.objects.files_under(workspace.tree) if not is_test(path))
        project, gates = Project(workspace.path, paths), config.quality_gates
        named = tuple(name for gate in gates.values() for name in _scripts(project, gate.cmd, gate.working_dir))
        # A gate may also start the product itself, which is what the task is to change.
        of_the_task = {change.path for change in workspace.objects.changes(workspace.tree, answer)}
        self._scripts = {path for path in paths - of_the_task if f"/{path}".endswith(named)} | set(run_by(gates))
        self._patterns = compiled(*_RECIPES, *config.dependency_files)

    def _judges(self, path: str) -> bool:
        return is_test(path) or is_settings(path) or path in self._scripts or self._patterns.match_file(path)

    def run_on(self, tree: str) -> list[TestRun]:
        """Run the blocking gates, with every file that judges as it is in the answer. None runs if `setup` fails."""
        ctx = self._ctx
        config, workspace, objects = ctx.config, ctx.workspace, ctx.workspace.objects
        judging = (change.new for change in objects.changes(tree, self._answer) if self._judges(change.path))
        workspace.restore(tree := objects.edited_tree(tree, judging))
        workspace.clear_outputs()
        if config.setup and outdates_setup(config, objects.changes(workspace.set_up_for, tree)):
            workspace.set_up_for = tree
            if failure := try_setup(ctx, Role.SETUP).failure(config):
                if failure.unreachable:
                    raise NoResult(failure)
                return []
        return [run_tests(ctx, gate) for gate in config.quality_gates.values() if gate.blocking]


def _scripts(project: Project, cmd: str, folder: str) -> Iterator[str]:
    """Yield how the path ends of each file that the command may execute, itself or through other scripts."""
    for command in follow(project, cmd, folder).commands:
        is_interpreter = command.program in SHELLS or INTERPRETER.fullmatch(command.program)
        for word in [word for word in command.words[1 if is_interpreter else 0 :] if not word.startswith("-")][:1]:
            name = re.sub(r".*\$[^/]*/|^(?:\.\.?/)+", "", word)
            # The second is for `python -m`.
            yield from (f"/{name}", f"/{name.replace('.', '/')}.py")


def all_pass(runs: list[TestRun]) -> bool:
    return bool(runs) and all(run.result.passed for run in runs)
