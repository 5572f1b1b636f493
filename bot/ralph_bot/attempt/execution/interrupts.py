"""Turns the signals that ask this process to end into an exception, which can be deferred while paid work is saved."""

import contextlib
import signal
import threading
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
    threads_must_end: bool = False


class _ThisThread(threading.local):
    is_deferred = False


# Signal handlers belong to the whole process, so their state does too.
_caught = _Caught()
_thread = _ThisThread()


@contextlib.contextmanager
def interruptible(force_after: float = float("inf")) -> Iterator[None]:
    """Raise Interrupted on a signal. Another signal is ignored for `force_after` seconds, and then raises at once."""

    def interrupt(number: int, _: FrameType | None) -> None:
        is_repeated = bool(_caught.number)
        if not is_repeated or time.monotonic() > _caught.at + force_after:
            _caught.number, _caught.at = number, time.monotonic()
            if is_repeated or not _thread.is_deferred:
                raise Interrupted(number)

    # `nohup` asks that a closed terminal should not end the run.
    ignored = {signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set()
    before = {number: signal.signal(number, interrupt) for number in _SIGNALS if number not in ignored}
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
    _thread.is_deferred = True
    try:
        yield
    finally:
        _thread.is_deferred = False
    raise_if_interrupted()


@contextlib.contextmanager
def blocked_for_children() -> Iterator[None]:
    """Let the processes that the block starts finish, although a terminal sends Ctrl+C to them as well."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def is_interrupted() -> bool:
    return bool(_caught.number) or _caught.threads_must_end


def raise_if_interrupted() -> None:
    """A signal raises only in the main thread, so other threads call this."""
    if is_interrupted() and not _thread.is_deferred:
        raise Interrupted(_caught.number or signal.SIGTERM)


@contextlib.contextmanager
def ending_threads() -> Iterator[None]:
    """Interrupt the other threads as a signal would, while the block waits for them."""
    _caught.threads_must_end = True
    try:
        yield
    finally:
        _caught.threads_must_end = False


def ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
