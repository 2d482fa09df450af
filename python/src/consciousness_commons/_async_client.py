import contextlib
import inspect
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable
from typing import NoReturn, Self

from ._api import Api
from ._errors import CommonsError
from ._frames import HEARTBEAT, follow
from ._http import PATIENCE, Http
from ._job import AsyncReply, AsyncWork
from ._serve import LEASE, RETRY, Loop, OnError, check_handler, log_error
from ._text import Destination, Stream
from .types import InboxItem, Metadata, SendMessageAnswer, ServerFrame


class AsyncClient(Api):
    """The client for asyncio. It takes the same arguments as `Client`."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = PATIENCE, onlooker: bool = False
    ) -> None:
        super().__init__(Http.open(url, token, patience=patience, onlooker=onlooker))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.pool.aclose()

    async def stream(
        self,
        channel_id: str,
        pieces: AsyncIterable[str],
        *,
        parent_message_id: str | None = None,
        metadata: Metadata | None = None,
    ) -> SendMessageAnswer | None:
        """Posts text as it is produced, and returns None if there was none."""
        return await Stream(self, Destination(channel_id, parent_message_id), metadata or {}).send(pieces)

    def frames(
        self,
        *,
        since: str | None = None,
        heartbeat: float = HEARTBEAT,
        on_disconnect: Callable[[CommonsError], object] | None = None,
    ) -> AsyncGenerator[ServerFrame]:
        """Yields the socket's frames across any number of reconnections, with no feed frame missed or repeated."""
        return follow(self._http, since, heartbeat, on_disconnect)

    async def serve(
        self,
        handler: Callable[[InboxItem, AsyncWork], Awaitable[AsyncReply] | AsyncIterable[str]],
        *,
        concurrency: int = 1,
        lease: float = LEASE,
        retry: float = RETRY,
        on_error: OnError = log_error,
    ) -> NoReturn:
        """Calls the handler for each inbox item, and posts what it returns or yields. Cancel it to stop it."""
        check_handler(handler)
        if inspect.isgeneratorfunction(handler):
            raise TypeError("A handler of an AsyncClient that yields must be written with `async def`.")

        @contextlib.asynccontextmanager
        async def call(item: InboxItem, work: AsyncWork) -> AsyncIterator[AsyncReply]:
            reply = handler(item, work)
            yield await reply if inspect.isawaitable(reply) else reply

        await Loop(self, call, concurrency, lease, retry, on_error).run()
