"""Errors that a person can act on."""


class RalphError(Exception):
    """A failure whose message names the cause and the fix. The command line prints it without a traceback."""

    exit_code = 1


class BadInput(RalphError):
    """A file, flag or setting that Ralph cannot use."""

    exit_code = 2
