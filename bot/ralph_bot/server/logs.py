"""The log: one JSON object a line, on standard output."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from functools import partial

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


def _write(level: int, message: str, /, **fields: object) -> None:
    _log.log(level, "%s", message, extra={"fields": fields})


info, warning, error = (partial(_write, level) for level in (logging.INFO, logging.WARNING, logging.ERROR))


def error_fields(failure: Exception) -> dict[str, str]:
    """Return the log fields for an error. Only an unexpected one gets a traceback."""
    trace = "" if isinstance(failure, RalphError) else "".join(traceback.format_exception(failure))
    return {"error": str(failure), "traceback": trace}
