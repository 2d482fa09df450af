"""Posting text that a model or a program made: of any length, and whole or in pieces."""

import asyncio
import contextlib
import copy
import io
import time
from collections.abc import AsyncIterable
from dataclasses import dataclass

from ._api import Api
from ._errors import CommonsError
from ._timing import cancel
from .types import ContinueStreamInput, Metadata, SendMessageAnswer

# The service abandons a stream that stays silent, by default for two minutes.
KEEP_ALIVE = 10


@dataclass(frozen=True)
class Destination:
    channel_id: str
    parent_message_id: str | None


def storable(text: str, limit: int | None = None) -> str:
    """The API refuses NUL and halves of surrogate pairs, and measures a length in UTF-16 units."""
    units = text.replace("\0", "\ufffd").encode("utf-16-le", "surrogatepass")
    return units[: None if limit is None else 2 * limit].decode("utf-16-le", "replace")


async def whole_of(pieces: str | AsyncIterable[str]) -> str:
    return pieces if isinstance(pieces, str) else "".join([piece async for piece in pieces])


async def send_as_file(api: Api, to: Destination, text: str, metadata: Metadata | None) -> SendMessageAnswer:
    return await api.send_file(
        channel_id=to.channel_id,
        parent_message_id=to.parent_message_id,
        name="reply.md",
        media_type="text/markdown",
        data=storable(text),
        caption="The whole text is in this file.",
        metadata=metadata,
    )


async def send_whole(api: Api, to: Destination, text: str, metadata: Metadata) -> SendMessageAnswer:
    try:
        return await api.send_message(
            channel_id=to.channel_id, parent_message_id=to.parent_message_id, content=storable(text), metadata=metadata
        )
    except CommonsError as error:
        if error.code != "too_large":
            raise
    return await send_as_file(api, to, text, metadata)


class StreamBuffer:
    """Reads a source of text, so that whatever arrives during one request is sent with the next."""

    def __init__(self, pieces: AsyncIterable[str]) -> None:
        self.all = io.StringIO()
        self._fresh: list[str] = []
        self._has_news = asyncio.Event()
        self.reading = asyncio.create_task(self._read(pieces))
        self.reading.add_done_callback(lambda _: self._has_news.set())

    async def _read(self, pieces: AsyncIterable[str]) -> None:
        async for piece in pieces:
            if piece:
                self.all.write(piece)
                self._fresh.append(piece)
                self._has_news.set()

    async def take(self) -> tuple[str, bool]:
        """Waits for new text, and says whether it is the last. After a long silence it returns empty text."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE):
                await self._has_news.wait()
        self._has_news.clear()
        text, self._fresh = "".join(self._fresh), []
        if done := self.reading.done():
            self.reading.result()
        elif "\ud800" <= text[-1:] <= "\udbff":
            # A model's JSON may split a surrogate pair, and then the other half is still to come.
            text, self._fresh = text[:-1], [text[-1]]
        return storable(text), done


class Stream:
    """One message that is posted in pieces. Changes to `metadata` go with the next piece."""

    def __init__(self, api: Api, to: Destination, metadata: Metadata) -> None:
        # Each piece is a request of its own, so no key of the caller's can serve them all.
        self._api = api.with_options(idempotency_key="")
        self._to = to
        self._metadata = metadata
        self._sent_metadata: Metadata | None = None
        self._sent: SendMessageAnswer | None = None

    async def send(self, pieces: AsyncIterable[str]) -> SendMessageAnswer | None:
        source = StreamBuffer(pieces)
        try:
            start, done = "", False
            while not done:
                text, done = await source.take()
                if self._sent:
                    await self._add(self._sent, text, done=done)
                elif (start := start + text).strip():
                    await self._begin(start, done=done)
        except CommonsError as error:
            if error.code != "too_large":
                raise
            return await self._end_with_file(source)
        finally:
            await cancel(source.reading)
        return self._sent

    async def _begin(self, text: str, *, done: bool) -> None:
        metadata = copy.deepcopy(self._metadata)
        self._sent = await self._api.send_message(
            channel_id=self._to.channel_id,
            parent_message_id=self._to.parent_message_id,
            content=text,
            metadata=metadata,
            stream=not done,
        )
        self._sent_metadata = metadata

    async def _add(self, sent: SendMessageAnswer, text: str = "", *, done: bool = False) -> None:
        piece: ContinueStreamInput = {"message_id": sent["message_id"], "text": text, "done": done}
        metadata = copy.deepcopy(self._metadata)
        if metadata != self._sent_metadata:
            piece["metadata"] = metadata
        await self._api.continue_stream(**piece)
        self._sent_metadata = metadata

    async def _end_with_file(self, source: StreamBuffer) -> SendMessageAnswer:
        kept_alive_at = time.monotonic()
        while not source.reading.done():
            await source.take()
            if self._sent and time.monotonic() - kept_alive_at >= KEEP_ALIVE:
                await self._add(self._sent)
                kept_alive_at = time.monotonic()
        source.reading.result()
        # The metadata marks one message as the answer, and that is the stream if it has begun.
        file = await send_as_file(self._api, self._to, source.all.getvalue(), None if self._sent else self._metadata)
        if self._sent:
            await self._add(self._sent, done=True)
        return self._sent or file
