"""Lets one declaration be a coroutine on the async client, and a plain call on the blocking one."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias, TypeVar, cast, get_args, overload

from ._http import Http
from ._threads import Portal

P = ParamSpec("P")
R = TypeVar("R")
Pending: TypeAlias = Coroutine[Any, Any, R]


class Caller:
    _http: Http

    @property
    def url(self) -> str:
        return self._http.url

    def with_options(self, *, idempotency_key: str | None = None, patience: float | None = None) -> Self:
        """The same client with other options. A key belongs to one request, so make one call with it.

        An option that is left out stays as it is, and an empty key removes the key.
        """
        other = copy.copy(self)
        other._http = dataclasses.replace(
            self._http,
            idempotency_key=self._http.idempotency_key if idempotency_key is None else idempotency_key,
            patience=self._http.patience if patience is None else patience,
        )
        return other


class AsyncCaller(Caller):
    pass


class BlockingCaller(Caller):
    _portal: Portal


class Operation(Generic[P, R]):
    """Decorates a coroutine method that both clients have."""

    def __init__(self, method: Callable[Concatenate[Any, P], Pending[R]]) -> None:
        self._method = method

    @overload
    def __get__(self, caller: AsyncCaller, owner: type) -> Callable[P, Pending[R]]: ...
    @overload
    def __get__(self, caller: BlockingCaller, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, caller: None, owner: type) -> Callable[..., Pending[R]]: ...
    def __get__(self, caller: Caller | None, owner: type) -> Callable[..., Pending[R] | R]:
        method: Callable[..., Pending[R]] = self._method.__get__(caller, owner)
        if not isinstance(caller, BlockingCaller):
            return method
        return functools.wraps(method)(lambda *args, **kwargs: caller._portal.run(method(*args, **kwargs)))


def check_names(declaration: Callable[..., object], given: Iterable[str]) -> None:
    """The service ignores a field that it does not know, so a misspelt keyword would otherwise go unnoticed."""
    known = [name for shape in get_args(declaration.__annotations__.get("fields")) for name in shape.__annotations__]
    for name in given:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise TypeError(f"{declaration.__name__}() has no argument {name!r}. It takes {takes}.")


def route(
    method: str, path: str, *, gives_bytes: bool = False
) -> Callable[[Callable[Concatenate[Any, P], R]], Operation[P, R]]:
    """Makes an operation of a method that only declares the types of a route."""

    def declare(declaration: Callable[Concatenate[Any, P], R]) -> Operation[P, R]:
        @functools.wraps(declaration)
        async def call(caller: Caller, /, **fields: object) -> object:
            check_names(declaration, fields)
            return await caller._http.call(method, path, fields, gives_bytes=gives_bytes)

        return cast("Operation[P, R]", Operation(call))

    return declare
