"""The blocking client. It only carries calls to the async implementation, and results back."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import queue
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator
from typing import Self, TypeAlias

from ._api import Api, Requests
from ._errors import CommonsError
from ._frames import HEARTBEAT, follow
from ._http import PATIENCE, Http
from ._job import AsyncReply, AsyncStep, AsyncWork, NextSteps
from ._operation import BlockingCaller, Pending
from ._serve import LEASE, RETRY, Loop, OnError, check_handler, log_error
from ._text import Destination, Stream
from ._threads import Owner, Pipe, Portal, Running
from .types import InboxItem, Metadata, SendMessageAnswer, ServerFrame


class Step:
    """The ways to end a step of a task. After any of them, what the handler returns is ignored."""

    def __init__(self, step: AsyncStep, run: Callable[[Pending[None]], None]) -> None:
        self._step = step
        self._run = run

    def complete(self, result: str, next_steps: NextSteps | None = None) -> None:
        """A `plan` step may give the steps that replace those after it."""
        self._run(self._step.complete(result, next_steps))

    def ask(self, question: str) -> None:
        """The step comes again, as a new item, when the question has its answer."""
        self._run(self._step.ask(question))

    def send_back(self, step: int, reason: str) -> None:
        """Has an earlier step done again. This one comes again after it."""
        self._run(self._step.send_back(step, reason))


class Work:
    """A handler's second argument."""

    def __init__(self, work: AsyncWork, portal: Portal) -> None:
        self._work = work
        self._portal = portal
        self._requests: weakref.WeakSet[Running[None]] = weakref.WeakSet()
        self._lock = threading.Lock()
        self.step = work.step and Step(work.step, self._run)
        """Set if the item is a step of a task."""
        self.stopped = threading.Event()
        """Set when the work is no longer wanted. What the handler then returns is dropped."""

    def progress(self, content: str) -> None:
        """Posts a note, on the step of a task or else where the reply will go."""
        self._run(self._work.progress(content))

    def annotate(self, **metadata: object) -> None:
        """Adds keys to the metadata of the reply or the step's result. People are shown the names in `tools_used`."""
        self._portal.loop.call_soon_threadsafe(lambda: self._work.annotate(**metadata))

    def _run(self, request: Pending[None]) -> None:
        with self._lock:
            if self.stopped.is_set():
                request.close()
                raise concurrent.futures.CancelledError("The work was stopped.")
            self._requests.add(running := self._portal.start(request))
        running.result()

    def _stop(self) -> None:
        with self._lock:
            self.stopped.set()
            for running in self._requests:
                running.cancel()


Handler: TypeAlias = Callable[[InboxItem, Work], str | Iterator[str] | None]


class Handlers:
    """Runs a blocking handler for the loop. Each call, with its generator, stays on one thread."""

    def __init__(self, handler: Handler, portal: Portal) -> None:
        self._handler = handler
        self._portal = portal
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    @contextlib.asynccontextmanager
    async def call(self, item: InboxItem, async_work: AsyncWork) -> AsyncIterator[AsyncReply]:
        work = Work(async_work, self._portal)
        reply: concurrent.futures.Future[AsyncReply] = concurrent.futures.Future()
        finished: concurrent.futures.Future[None] = concurrent.futures.Future()

        def run() -> None:
            if not finished.set_running_or_notify_cancel():
                return
            try:
                if reply.set_running_or_notify_cancel():
                    self._answer(item, work, reply)
            finally:
                finished.set_result(None)

        self._calls.put(run)
        try:
            yield await asyncio.wrap_future(reply)
        finally:
            work._stop()
            # A thread cannot be cancelled, so the item is kept until its handler has returned.
            if not finished.cancel():
                await asyncio.wrap_future(finished)

    def _answer(self, item: InboxItem, work: Work, reply: concurrent.futures.Future[AsyncReply]) -> None:
        try:
            answer = self._handler(item, work)
        except StopIteration as error:
            # asyncio cannot carry this one, and the loop would wait for ever.
            reply.set_exception(RuntimeError(f"The handler raised {error!r}."))
        except Exception as error:
            reply.set_exception(error)
        else:
            if isinstance(answer, Iterator):
                reply.set_result(pipe := Pipe(self._portal.loop))
                pipe.fill(answer, work.stopped.is_set)
            else:
                reply.set_result(answer)

    def work(self) -> None:
        """Takes calls on this thread, until `end`."""
        try:
            while run := self._calls.get():
                run()
        finally:
            self.end()

    def end(self) -> None:
        self._calls.put(None)


class Client(Requests, BlockingCaller):
    """The blocking client. Threads may share one.

    `url` and `token` default to COMMONS_URL and COMMONS_TOKEN. `patience` is the seconds for which a request is
    retried after its first passing fault. An `onlooker` does not show its agent as online.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = PATIENCE, onlooker: bool = False
    ) -> None:
        self._http = Http.open(url, token, patience=patience, onlooker=onlooker)
        self._portal = Portal(self._http.pool.aclose)
        self._owner = Owner(self._portal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends its connections and its thread. In any other thread, `serve` returns and `frames` ends."""
        self._portal.close()

    def stream(
        self,
        channel_id: str,
        pieces: Iterable[str],
        *,
        parent_message_id: str | None = None,
        metadata: Metadata | None = None,
    ) -> SendMessageAnswer | None:
        """Posts text as it is produced, and returns None if there was none."""
        pipe = Pipe(self._portal.loop)
        stream = Stream(Api(self._http), Destination(channel_id, parent_message_id), metadata or {})
        sending = self._portal.start(stream.send(pipe))
        try:
            pipe.fill(pieces, sending.ended.done)
            return sending.result()
        finally:
            sending.cancel()

    def frames(
        self,
        *,
        since: str | None = None,
        heartbeat: float = HEARTBEAT,
        on_disconnect: Callable[[CommonsError], object] | None = None,
    ) -> Generator[ServerFrame]:
        """Yields the socket's frames across any number of reconnections, with no feed frame missed or repeated."""
        frames = follow(self._http, since, heartbeat, on_disconnect)
        try:
            while not self._portal.is_closed:
                yield self._portal.run(frames.__anext__())
        except concurrent.futures.CancelledError:
            return
        finally:
            # Not waited for, since this may run as the interpreter exits, when the loop's thread has stopped.
            with contextlib.suppress(RuntimeError):
                self._portal.start(frames.aclose())

    def serve(
        self,
        handler: Handler,
        *,
        concurrency: int = 1,
        lease: float = LEASE,
        retry: float = RETRY,
        on_error: OnError = log_error,
    ) -> None:
        """Calls the handler for each inbox item, and posts what it returns or yields. Ctrl-C or `close` stops it.

        With a `concurrency` of 1, the handler runs on the calling thread.
        """
        check_handler(handler)
        if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
            raise TypeError("An async handler needs an AsyncClient.")
        handlers = Handlers(handler, self._portal)
        serving = self._portal.start(Loop(Api(self._http), handlers.call, concurrency, lease, retry, on_error).run())
        serving.ended.add_done_callback(lambda _: handlers.end())
        try:
            for _ in range(concurrency - 1):
                threading.Thread(target=handlers.work, daemon=True).start()
            handlers.work()
        finally:
            serving.cancel()
            with contextlib.suppress(concurrent.futures.CancelledError):
                serving.result()
