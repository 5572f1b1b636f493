"""The `ralph` command. Each subcommand imports what it needs only when it runs."""

import errno
import gc
import importlib
import sys
from collections.abc import Sequence

import typer

from ralph_bot import __version__
from ralph_bot.errors import RalphError
from ralph_bot.text.streams import text_only_output


def application() -> typer.Typer:
    app = typer.Typer(
        help="Ralph turns a labelled GitHub issue into a pull request whose checks pass.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    # By name, so that the graph of imports shows what the two jobs need, without the other commands.
    for name in ("commands", "actions"):
        app.add_typer(importlib.import_module(f"{__name__}.{name}").commands)
    return app


@text_only_output()
def main(arguments: Sequence[str] | None = None) -> None:
    # Imports make hundreds of thousands of objects and no garbage; collecting every 700 costs a tenth of a short run.
    gc.set_threshold(50_000)
    try:
        application()(arguments, prog_name="ralph")
    except RalphError as error:
        # A message can quote a file or GitHub, and a runner would obey a line of it that starts with `::`.
        lines = str(error).replace("##[", "## [").splitlines()
        print("\n".join(f"ralph: {line}" for line in lines), file=sys.stderr)
        raise SystemExit(error.exit_code) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        where = f" for {error.filename}" if error.filename else ""
        print(f"ralph: The disk is full: there is no room{where}. Free some space, then run again.", file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        # This skips the garbage collection at exit, which would find nothing.
        gc.freeze()


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", help="Print the version.", callback=_show_version, is_eager=True),
) -> None:
    pass
