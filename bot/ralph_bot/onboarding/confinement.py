"""What confinement needs from the work job and from this machine."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ralph_bot.attempt.confinement.executor import Unavailable
from ralph_bot.attempt.environment import Environment
from ralph_bot.config import Config
from ralph_bot.onboarding.workflow_file import as_table


def published_ports(services: Mapping[str, Any]) -> Iterator[int]:
    """Yield the fixed ports on which a job's services are reached, as the first number in `5432:5432`."""
    for service in services.values():
        ports = as_table(service).get("ports")
        for mapping in ports if isinstance(ports, list) else ():
            with suppress(IndexError, ValueError):
                yield int(str(mapping).split(":")[-2])


def unavailable_here(config: Config) -> Unavailable | None:
    """Return why this machine cannot confine, if the configuration asks for it."""
    try:
        Environment(os.environ, config).executor.check()
    except Unavailable as error:
        return error
    return None
