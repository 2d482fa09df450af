import json
from typing import Literal, TypeAlias, TypeGuard

from .types import Problem, ProblemCode

ErrorCode: TypeAlias = ProblemCode | Literal["unreachable"]
"""The API's own codes, and `unreachable` for when no Commons answered."""


class CommonsError(Exception):
    """A request that failed. `retry_after` is in seconds, and is set only where waiting helps."""

    def __init__(self, code: ErrorCode, message: str, retry_after: float | None = None) -> None:
        super().__init__(code, message, retry_after)
        self.code: ErrorCode = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message


class FinalError(Exception):
    """Raised by a handler when another attempt would fail in the same way. The asker is told, and the item ends."""


def has_code(error: BaseException, *codes: ErrorCode) -> TypeGuard[CommonsError]:
    return isinstance(error, CommonsError) and error.code in codes


def is_passing(error: BaseException) -> bool:
    """Whether a retry may succeed. A pause and the loop guard do not count, since they are meant to stop the caller."""
    return has_code(error, "unreachable", "unavailable", "rate_limited")


def is_pause(error: BaseException) -> bool:
    return has_code(error, "paused", "loop_guard")


def message_of(error: BaseException) -> str:
    # Libraries that use task groups wrap the one error that says what happened.
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    # Its text is only the key, which tells a reader nothing.
    if isinstance(error, KeyError):
        return repr(error)
    return str(error).strip() or type(error).__name__


def error_of(problem: Problem) -> CommonsError:
    return CommonsError(problem["code"], problem["message"], problem.get("retry_after"))


def unreachable(url: str, why: str) -> CommonsError:
    return CommonsError("unreachable", f"No answer from {url}: {why.rstrip('.')}.")


def refusal(url: str, status: int, body: bytes) -> CommonsError:
    """Makes an error from a failed response, which may come from a proxy and not from the Commons."""
    try:
        return error_of(json.loads(body)["error"])
    except (ValueError, LookupError, TypeError):
        message = f"{url} answered {status}, and not as a Commons does. Check the address."
    if status >= 500 or status == 429:
        return CommonsError("unreachable", message)
    return CommonsError("too_large" if status == 413 else "invalid_request", message)
