"""The log: one JSON object a line, on standard output."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from ralph_bot.errors import RalphError

_log = logging.getLogger("ralph")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({key: value for key, value in entry.items() if value not in (None, "")})


def write_json_lines() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # PyGithub brings a plain handler of its own.
    logging.getLogger("github").handlers.clear()


def info(message: str, /, **fields: object) -> None:
    _log.info("%s", message, extra={"fields": fields})


def warning(message: str, /, **fields: object) -> None:
    _log.warning("%s", message, extra={"fields": fields})


def error(message: str, /, **fields: object) -> None:
    _log.error("%s", message, extra={"fields": fields})


def describe_error(failure: Exception) -> dict[str, str]:
    """Return the log fields for an error. Only an unexpected one gets a traceback."""
    trace = "" if isinstance(failure, RalphError) else "".join(traceback.format_exception(failure))
    return {"error": str(failure), "traceback": trace}
