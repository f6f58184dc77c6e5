"""Trying a request again, a bounded number of times."""

import logging
import random
import time
from collections.abc import Callable
from typing import TypeVar

from foldkin.errors import StorageError

log = logging.getLogger(__name__)

T = TypeVar("T")

ATTEMPTS = 10
FIRST_WAIT = 0.1  # seconds; it doubles, so all the waits add up to between 26 and 51 s
_ATTEMPTS_BEFORE_WARNING = 5

# Its own generator, so that jitter neither follows nor disturbs a caller's seed.
_jitter = random.SystemRandom()


class TransientError(Exception):
    """A failure that may pass. Its message is free of credentials."""


def retrying(action: str, attempt: Callable[[], T]) -> T:
    """Call `attempt` until it raises no `TransientError`. `action` completes "cannot ..."."""
    failures = 0
    while True:
        try:
            return attempt()
        except TransientError as error:
            failures += 1
            if failures == ATTEMPTS:
                raise StorageError(f"cannot {action}: {error} ({ATTEMPTS} attempts)") from None
            level = logging.WARNING if failures == _ATTEMPTS_BEFORE_WARNING else logging.DEBUG
            log.log(level, "cannot %s yet: %s; trying again", action, error)
        time.sleep(FIRST_WAIT * 2 ** (failures - 1) * _jitter.uniform(0.5, 1))


def is_transient_status(status: int) -> bool:
    return status in (408, 429, 500, 502, 503, 504)
