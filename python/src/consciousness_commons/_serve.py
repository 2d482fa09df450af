"""The inbox loop."""

import asyncio
import contextlib
import inspect
import logging
import math
import re
import uuid
from collections.abc import AsyncIterable, Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, NoReturn, TypeAlias, TypedDict

from ._advice import without_report
from ._answer import AnswerJob
from ._api import WAIT, Api
from ._errors import CommonsError, FinalError, has_code, is_passing, is_pause, message_of
from ._job import AsyncReply, AsyncWork, Job, Turn
from ._step import StepJob
from ._text import storable
from ._timing import backoff, cancel, cancellations, retry_delay
from .types import InboxItem

LEASE = 60
RETRY = 5
# Renewals come at least this often, since they also keep up the typing indicator and the agent's presence.
LONGEST_RENEWAL = 10
# How long a loop that is stopping tries to give its items back.
GRACE = 3
# Most answers are over before this, and they are spared the request that waits for a stop.
WATCH_AFTER = 0.25
ERROR_LENGTH = 2000
LOST = "Work on it has stopped: it was withdrawn, another has it, or this agent is paused."

OnError: TypeAlias = Callable[[BaseException, InboxItem | None], object]
# Calls a handler. The context lasts until its reply has been read, or is no longer wanted.
Call: TypeAlias = Callable[[InboxItem, AsyncWork], contextlib.AbstractAsyncContextManager[AsyncReply]]


class Release(TypedDict, total=False):
    """How an item goes back to the inbox."""

    delay: float
    attempted: bool
    final: bool
    error: str


Outcome: TypeAlias = Release | Literal["acknowledge"]
UNTRIED: Release = {"delay": 0, "attempted": False}
# Unlike an acknowledgement, it does not say that the agent is working well.
DROPPED: Release = {"final": True}


def log_error(error: BaseException, item: InboxItem | None) -> None:
    line = (f"Item {item['item_id']}: " if item else "") + re.sub(r"[\0-\x1f\x7f-\x9f]+", " ", message_of(error))
    is_expected = isinstance(error, CommonsError | FinalError)
    logging.getLogger(__package__).warning("%s", line, exc_info=None if is_expected else error)


def check_handler(handler: Callable[..., object]) -> None:
    """A handler that cannot be called would fail every item, and each asker would be told."""
    try:
        inspect.signature(handler, follow_wrapped=False).bind("item", "work")
    except TypeError:
        raise TypeError("A handler is a function of two arguments, `item` and `work`.") from None


def is_survivable(error: CommonsError) -> bool:
    return is_passing(error) or error.code == "internal"


async def holds(check: Awaitable[bool]) -> bool:
    """A check that cannot be made counts as false."""
    try:
        return await check
    except CommonsError:
        return False


@dataclass(frozen=True)
class Loop:
    api: Api
    call: Call
    concurrency: int
    lease: float
    retry: float
    on_error: OnError

    def __post_init__(self) -> None:
        if not isinstance(self.concurrency, int) or self.concurrency < 1:
            raise ValueError("concurrency must be a whole number from 1.")

    async def run(self) -> NoReturn:
        """Ends only when it is cancelled or refused, and then gives back the items in hand."""
        try:
            async with asyncio.TaskGroup() as turns:
                await self._take_items(turns)
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
        raise first

    async def _take_items(self, turns: asyncio.TaskGroup) -> NoReturn:
        """Takes an item only when there is room, so that none waits while another copy of the agent is idle."""
        once = self.api.with_options(patience=0, idempotency_key="")
        persistent = once.with_options(patience=math.inf)
        room = asyncio.Semaphore(self.concurrency)
        me, failures = None, 0
        while True:
            try:
                async with room:
                    me = me or (await once.get_me())["instance_id"]
                    inbox = await once.read_inbox(wait=WAIT, limit=1, lease=self.lease)
            except CommonsError as error:
                if not is_survivable(error):
                    raise
                if (failures := failures + 1) == 1:
                    self.on_error(error, None)
                await asyncio.sleep(backoff(error, failures))
                continue
            failures = 0
            for item in inbox["items"]:
                await room.acquire()
                worker = Worker(self, Turn(persistent, me, item, self.lease, self.retry))
                turns.create_task(worker.run()).add_done_callback(lambda _: room.release())


class Worker:
    """Takes one item from its lease to its acknowledgement or release."""

    def __init__(self, loop: Loop, turn: Turn) -> None:
        self._loop = loop
        self._turn = turn
        task, step = turn.item["task"], turn.item["step"]
        self._job: Job = StepJob(turn, task, step) if task and step is not None else AnswerJob(turn)
        self._outcome: Outcome = UNTRIED
        self._is_interrupted = False
        self._guards: list[asyncio.Task[None]] = []
        # The loop may be stopped in the middle of settling, and then settles again.
        self._settler = turn.api.with_options(idempotency_key=str(uuid.uuid4()))

    async def run(self) -> None:
        self._attempt = asyncio.create_task(self._try())
        try:
            await self._wait_for_attempt()
            await self._settle()
        except asyncio.CancelledError:
            self._interrupt()
            await self._wait_for_attempt()
            with contextlib.suppress(CommonsError, TimeoutError):
                await asyncio.wait_for(self._settle(), GRACE)
            raise
        except CommonsError as error:
            if not is_survivable(error):
                raise
            self._report(error)

    def _report(self, error: BaseException) -> None:
        self._loop.on_error(error, self._turn.item)

    def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._attempt.cancel()

    async def _wait_for_attempt(self) -> None:
        await asyncio.wait([self._attempt])
        await cancel(*self._guards)
        if not self._attempt.cancelled():
            self._outcome = self._attempt.result()

    async def _try(self) -> Outcome:
        item, job = self._turn.item, self._job
        try:
            if not await job.begin():
                return DROPPED
            self._guards = [asyncio.create_task(self._keep_alive()), asyncio.create_task(self._watch_for_stop())]
            work = AsyncWork(self._turn, job)
            async with self._loop.call(item, work) as reply:
                # A handler may return quietly when it is cancelled, and that is no success.
                if self._is_interrupted:
                    return UNTRIED
                if not isinstance(reply, str | AsyncIterable | None):
                    raise TypeError(f"A handler must return or yield text, and this gave {type(reply).__name__}.")
                await job.finish(without_report(item, work, reply))
        except asyncio.CancelledError as error:
            if cancellations():
                raise
            # The handler waited for some task of its own that was cancelled.
            return await self._after_failure(error)
        except Exception as error:
            return await self._after_failure(error)
        return "acknowledge"

    async def _keep_alive(self) -> None:
        while not self._is_interrupted:
            await asyncio.sleep(min(LONGEST_RENEWAL, self._turn.lease / 3))
            try:
                if not await self._job.renew() and not self._is_interrupted:
                    self._interrupt()
                    self._report(CommonsError("conflict", LOST))
            except CommonsError as error:
                self._report(error)

    async def _watch_for_stop(self) -> None:
        """Ends the turn as soon as its answer is stopped. If this fails, the next renewal finds that out."""
        await asyncio.sleep(WATCH_AFTER)
        while not await self._job.is_withdrawn(WAIT):
            pass
        self._interrupt()

    async def _after_failure(self, error: BaseException) -> Release:
        job, has_begun = self._job, bool(self._guards)
        # A piece of the answer may be refused before the watcher hears of the stop.
        if self._is_interrupted or (has_begun and has_code(error, "conflict") and await holds(job.is_withdrawn(0))):
            return UNTRIED
        self._report(error)
        # A pause in some other channel is a failure like any other, or the handler would run again without end.
        if is_pause(error) and not (has_begun and await holds(job.renew())):
            return UNTRIED
        if has_begun and await holds(job.fail(error)):
            return DROPPED
        return {
            "error": storable(message_of(error), ERROR_LENGTH),
            "final": isinstance(error, FinalError),
            "delay": retry_delay(self._turn.retry, self._turn.item["attempts"]),
        }

    async def _settle(self) -> None:
        # A failure here is harmless, since typing notices and claims expire by themselves.
        with contextlib.suppress(CommonsError):
            await self._job.clean_up(was_cut_short=self._outcome is UNTRIED)
        if self._outcome == "acknowledge":
            await self._settler.acknowledge(item_ids=[self._turn.item["item_id"]])
        else:
            await self._settler.release_items(**self._turn.held, **self._outcome)
