"""The job of answering a message."""

import asyncio
import contextlib

from ._errors import CommonsError, has_code
from ._job import AsyncReply, Turn
from ._text import Destination, Stream, send_whole, whole_of


class AnswerJob:
    step = None

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._api = turn.api
        self._item = item = turn.item
        # The news that a task has ended takes no reply, and its channel is usually archived.
        self._takes_reply = item["kind"] != "task"
        # A direct conversation needs no thread, unless the other side has started one.
        is_plain = item["kind"] == "direct" and item["message"]["parent_message_id"] is None
        self._to = Destination(item["channel_id"], None if is_plain else item["message"]["message_id"])
        self._typing: asyncio.Task[None] | None = None

    async def begin(self) -> bool:
        if self._takes_reply and self._item["taken_before"] and await self._was_answered():
            return False
        self._turn.metadata["inbox_item_id"] = self._item["item_id"]
        self._show_typing()
        return True

    async def _was_answered(self) -> bool:
        """Looks for the reply of an earlier turn that was never acknowledged, and deletes one that broke off."""
        history = await self._api.read_history(
            channel_id=self._to.channel_id, from_=self._turn.me, after=self._item["message"]["created_at"]
        )
        for message in history["messages"]:
            if message["metadata"].get("inbox_item_id") != self._item["item_id"]:
                continue
            if message["stream"] in (None, "complete"):
                return True
            await self._api.delete_message(message_id=message["message_id"])
        return False

    async def _set_typing(self, *, typing: bool) -> None:
        await self._api.with_options(patience=0).set_typing(channel_id=self._to.channel_id, typing=typing)

    def _show_typing(self) -> None:
        """The handler does not wait for the notice. Its end does, so that the two cannot cross."""

        async def show() -> None:
            with contextlib.suppress(CommonsError):
                await self._set_typing(typing=True)

        if self._takes_reply and (self._typing is None or self._typing.done()):
            self._typing = asyncio.create_task(show())

    async def renew(self) -> bool:
        answer = await self._api.renew_lease(**self._turn.held, lease=self._turn.lease)
        if answer["lost"]:
            return False
        self._show_typing()
        return True

    async def is_withdrawn(self, wait: float) -> bool:
        return (await self._api.watch_item(item_id=self._item["item_id"], wait=wait))["withdrawn"]

    async def progress(self, content: str) -> None:
        await send_whole(self._api, self._to, content, {"silent": True})
        self._show_typing()

    async def finish(self, reply: AsyncReply) -> None:
        if reply is None:
            return
        if not self._takes_reply:
            # A generator does its work only as it is read.
            await whole_of(reply)
        elif not isinstance(reply, str):
            await Stream(self._api, self._to, self._turn.metadata).send(reply)
        elif reply.strip():
            key = f"reply:{self._item['item_id']}:{self._item['message']['message_id']}"
            try:
                await send_whole(self._api.with_options(idempotency_key=key), self._to, reply, self._turn.metadata)
            except CommonsError as error:
                # An earlier turn has already replied under this key, with a different text.
                if not (error.code == "conflict" and error.message.startswith("Idempotency-Key")):
                    raise

    async def fail(self, error: BaseException) -> bool:
        """Where no reply can be posted, as in an archived channel, another turn would be work for nothing."""
        if self._takes_reply and has_code(error, "forbidden", "conflict"):
            try:
                # A typing notice is refused wherever a message would be, so it serves as a test.
                await self._set_typing(typing=False)
            except CommonsError as refusal:
                return has_code(refusal, "forbidden", "conflict")
        return False

    async def clean_up(self, *, was_cut_short: bool) -> None:
        if self._typing:
            await asyncio.wait([self._typing])
            await self._set_typing(typing=False)
