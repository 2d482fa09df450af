"""Lets blocking code use the async implementation, which runs on an event loop in a thread of its own."""

import asyncio
import concurrent.futures
import contextlib
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable
from typing import Any, Generic, TypeVar

from ._timing import cancel

R = TypeVar("R")


class Running(Generic[R]):
    """A task on the portal's loop. Once cancelled, it counts as ended only when it has finished cleaning up."""

    def __init__(self, loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, R]) -> None:
        self._loop = loop
        self._is_cancelled = False
        self.ended: concurrent.futures.Future[asyncio.Task[R]] = concurrent.futures.Future()
        loop.call_soon_threadsafe(self._start, coroutine)

    def _start(self, coroutine: Coroutine[Any, Any, R]) -> None:
        self._task = self._loop.create_task(coroutine)
        self._task.add_done_callback(self.ended.set_result)

    def cancel(self) -> None:
        # A second cancellation would cut the cleaning up short.
        if not self._is_cancelled and not self.ended.done():
            self._is_cancelled = True
            self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    def result(self) -> R:
        """Waits for it. If the wait is interrupted, as by Ctrl-C, the task is cancelled."""
        try:
            task = self.ended.result()
        except BaseException:
            self.cancel()
            concurrent.futures.wait([self.ended])
            raise
        if task.cancelled():
            raise concurrent.futures.CancelledError("The work was stopped.")
        return task.result()


class Portal:
    def __init__(self, last_step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._calls: set[Running[Any]] = set()
        # Reentrant, since a signal handler may close the portal in the middle of `start`.
        self._lock = threading.RLock()
        self.is_closed = False
        self._thread = threading.Thread(target=self._run, args=[last_step], name="commons", daemon=True)
        self._thread.start()

    def _run(self, last_step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def live() -> None:
            await self._closing.wait()
            with self._lock:
                calls = self._calls.copy()
            for call in calls:
                call.cancel()
            await asyncio.gather(*(asyncio.wrap_future(call.ended) for call in calls))
            await cancel(*asyncio.all_tasks() - {asyncio.current_task()})
            await self.loop.shutdown_asyncgens()
            await last_step()

        # asyncio.run would start a thread as it ends, which fails if the interpreter is exiting by then.
        with contextlib.closing(self.loop):
            self.loop.run_until_complete(live())

    def start(self, coroutine: Coroutine[Any, Any, R]) -> Running[R]:
        with self._lock:
            if self.is_closed or not self._thread.is_alive():
                coroutine.close()
                raise RuntimeError("This client is closed, or was made before the process forked. Make another.")
            if threading.current_thread() is self._thread:
                coroutine.close()
                raise RuntimeError("A client cannot be called from its own on_error or on_disconnect.")
            self._calls.add(call := Running(self.loop, coroutine))
        call.ended.add_done_callback(lambda _: self._calls.discard(call))
        return call

    def run(self, coroutine: Coroutine[Any, Any, R]) -> R:
        return self.start(coroutine).result()

    def close(self) -> None:
        """It does not wait, since the caller may be a handler that the loop is waiting for."""
        if not self.is_closed:
            self.is_closed = True
            self.loop.call_soon_threadsafe(self._closing.set)


class Owner:
    """Closes a portal when nothing refers to this any more. The portal itself is kept alive by its thread."""

    def __init__(self, portal: Portal) -> None:
        weakref.finalize(self, portal.close).atexit = False


class Pipe:
    """Carries pieces of text from a blocking iterator to the event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._pieces: asyncio.Queue[str | Exception | None] = asyncio.Queue()

    def fill(self, pieces: Iterable[str], is_unwanted: Callable[[], bool]) -> None:
        """Reads the source on the calling thread. An error of the source is raised to the pipe's reader."""
        end = None
        try:
            with contextlib.closing(pieces) if isinstance(pieces, Generator) else contextlib.nullcontext():
                for piece in pieces:
                    if is_unwanted():
                        return
                    if piece:
                        self._loop.call_soon_threadsafe(self._pieces.put_nowait, piece)
        except Exception as error:
            end = error
        self._loop.call_soon_threadsafe(self._pieces.put_nowait, end)

    async def __aiter__(self) -> AsyncIterator[str]:
        while (piece := await self._pieces.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece
