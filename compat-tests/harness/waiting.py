"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable

# Generous, because only a failing test ever waits this long.
PATIENCE_SECONDS = 60.0


def wait_until[T](
    condition: Callable[[], T | None],
    what: str,
    interval: float = 0.02,
    patience: float = PATIENCE_SECONDS,
) -> T:
    """Polls the condition and returns its first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(interval)
    return value
