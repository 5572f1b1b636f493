"""Runs `setup` and the gates once in a temporary copy, and sets each timeout from the time that it took."""

import math
import textwrap
from pathlib import Path

from ralph_bot.config import Config, Gate
from ralph_bot.git.command import Git
from ralph_bot.onboarding.config_file import with_timeouts
from ralph_bot.onboarding.confinement import unavailable_here
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.file_changes import FileChange
from ralph_bot.onboarding.temporary_copy import TemporaryCopy, temporary_copy

_LONGEST_RUN = 3600


def timeout_for(seconds: float) -> int:
    """Allow four times as long, in whole minutes and at least five. A runner is slower and has no warm caches."""
    return max(5, math.ceil(4 * seconds / 60)) * 60


def measure_gates(root: Path, config: Config, file: FileChange, console: Console) -> str:
    """Return the configuration file with the new timeouts. A gate that does not pass keeps its own."""
    text, again = file.after or "", "run `ralph init --measure`"
    if (head := Git(root).attempt("rev-parse", "--verify", "HEAD")).code:
        console.item("!", f"Nothing was measured, because there is no commit to run on. Commit, and {again}.")
        return text
    console.say("\nMeasuring in a temporary copy of the last commit:")
    if error := unavailable_here(config):
        console.say(f"  They run unconfined here, because {error.cause}")
        config = config.model_copy(update={"confine": False})
    with temporary_copy(root, head.text, config) as copy:
        setup = _measure(copy, "setup", Gate(cmd=config.setup), console) if config.setup else 0
        if setup is None:
            console.item("!", f"No gate was measured. Correct `setup` in {file.path}, and {again}.")
            return text
        timeouts = {}
        for name, gate in config.quality_gates.items():
            if (seconds := _measure(copy, f"gate {name}", gate, console)) is None:
                continue
            if "RALPH_BASE_SHA" in gate.cmd:
                console.say("    It checks only what changed, and nothing has, so its timeout stays.")
            else:
                timeouts[name] = timeout_for(seconds)
                console.say(f"    timeout = {timeouts[name]}")
    if not file.path.endswith(".toml"):
        console.item("!", f"Set these timeouts in {file.path} yourself.")
        return text
    return with_timeouts(text, timeouts, timeout_for(setup) if timeout_for(setup) > config.setup_timeout else None)


def _measure(copy: TemporaryCopy, title: str, gate: Gate, console: Console) -> float | None:
    """Run a command and report on it. Return the seconds that it took, if it passed."""
    console.say(f"  {title}: {gate.cmd.splitlines()[0]}")
    try:
        ran = copy.run(gate.model_copy(update={"timeout": _LONGEST_RUN}))
    except OSError as error:
        console.say(f"    It cannot start in {gate.working_dir}: {error.strerror}.")
        return None
    if title == "setup":
        copy.workspace.keep_untracked()
    copy.restore()
    if ran.passed:
        console.say(f"    It passed in {ran.seconds:.1f} seconds.")
        return ran.seconds
    how = "was ended after an hour" if ran.timed_out else f"failed with status {ran.code}"
    how = "needs a program that is not on this machine" if ran.is_missing else how
    how = f"needs {', '.join(ran.needed_hosts)} in `allowed_hosts`" if ran.needed_hosts else how
    console.say(f"    It {how}, so its timeout stays.\n{textwrap.indent(ran.output, '    | ')}".rstrip())
    return None
