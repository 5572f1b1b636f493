"""Turns the signals that ask this process to end into an exception, which can be deferred while paid work is saved."""

import contextlib
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from ralph_bot.errors import RalphError

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


@dataclass
class _Caught:
    number: int = 0
    at: float = 0
    is_deferred: bool = False


# Signal handlers belong to the whole process, so their state does too.
_caught = _Caught()


@contextlib.contextmanager
def interruptible(force_after: float = float("inf")) -> Iterator[None]:
    """Raise Interrupted on a signal. Another signal is ignored for `force_after` seconds, and then raises at once."""

    def interrupt(number: int, _: FrameType | None) -> None:
        is_repeated = bool(_caught.number)
        if not is_repeated or time.monotonic() > _caught.at + force_after:
            _caught.number, _caught.at = number, time.monotonic()
            if is_repeated or not _caught.is_deferred:
                raise Interrupted(number)

    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number in _SIGNALS:
        # `nohup` asks that a closed terminal should not end the run.
        if not (number == signal.SIGHUP and before[number] == signal.SIG_IGN):
            signal.signal(number, interrupt)
    try:
        yield
    except Exception as error:
        # A library can wrap the interruption in an error of its own.
        if _caught.number and not isinstance(error, RalphError):
            raise Interrupted(_caught.number) from error
        raise
    finally:
        _caught.number = 0
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Raise Interrupted only at the end of the block. Code in it uses `is_interrupted` to finish early."""
    _caught.is_deferred = True
    try:
        yield
    finally:
        _caught.is_deferred = False
    if _caught.number:
        raise Interrupted(_caught.number)


def is_interrupted() -> bool:
    return bool(_caught.number)


def ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
