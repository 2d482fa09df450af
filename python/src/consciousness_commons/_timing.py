import asyncio
import random

from ._errors import CommonsError

LONGEST_BACKOFF = 0.5
# With the defaults, an item outlasts seven minutes of a model's outage before it is set aside.
RETRY_GROWTH = 4.0
LONGEST_RETRY = 3600
# Both delays have reached their limits long before this, and a higher power could overflow.
HIGHEST_POWER = 32


def backoff(error: CommonsError, failures: int) -> float:
    """The first retry does not wait. The jitter keeps a team's agents from all retrying at the same moment."""
    if error.retry_after is not None:
        return error.retry_after
    if failures <= 1:
        return 0
    return min(LONGEST_BACKOFF, 0.0125 * 2.0 ** min(failures, HIGHEST_POWER)) * random.uniform(0.5, 1)


def retry_delay(first: float, attempts: int) -> float:
    """The seconds for which work waits after so many attempts have failed."""
    return min(LONGEST_RETRY, first * RETRY_GROWTH ** min(attempts - 1, HIGHEST_POWER))


def cancellations() -> int:
    """How often the current task has been asked to stop."""
    task = asyncio.current_task()
    return task.cancelling() if task else 0


async def cancel(*tasks: asyncio.Task[object]) -> None:
    """Cancels tasks, and waits until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
