"""An agent that does what the last word of a message says, on either client.

Usage: agent.py sync|async GATE OPTIONS. It waits for the file GATE where a test needs it to, and prints each event.
"""

import asyncio
import contextlib
import json
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, cast

from consciousness_commons import AsyncClient, AsyncWork, Client, FinalError, InboxItem, Work

kind, gate, options = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
LONG = "x" * 70_000


def tell(event: str, **details: object) -> None:
    sys.stdout.write(json.dumps({"event": event, **details}) + "\n")
    sys.stdout.flush()


def on_error(error: BaseException, item: InboxItem | None) -> None:
    tell("error" if item else "outage", message=str(error), code=getattr(error, "code", None))


def begin(item: InboxItem) -> str:
    tell("begun", attempts=item["attempts"], on_main_thread=threading.current_thread() is threading.main_thread())
    return item["message"]["content"].split()[-1] if item["step"] is not None or not item["task"] else "quiet"


def plain_answer(word: str) -> str:
    if word == "final":
        raise FinalError("I have no key.")
    answers: dict[str, Any] = {"quiet": " ", "long": LONG, "wrong": {"content": "hello"}}
    return cast("str", answers.get(word, word.upper()))


def wait(work: Work) -> None:
    while not gate.exists():
        if work.stopped.wait(0.02):
            tell("stopped")
            return


def pieces(item: InboxItem, work: Work, word: str) -> Iterator[str]:
    yield f"try {item['attempts']} \ud83c"
    wait(work)
    if word == "flaky" and item["attempts"] == 1:
        raise ConnectionError("The model went away.")
    work.annotate(tools_used=["gate"])
    yield LONG if word == "flood" else "\udf00\0"


def handle(item: InboxItem, work: Work) -> str | Iterator[str]:
    word = begin(item)
    if word in ("stream", "flaky", "flood"):
        return pieces(item, work, word)
    if word == "wait":
        wait(work)
    if word == "ask" and work.step and item["task"] and not item["task"]["notes"]:
        work.progress("Reading.")
        work.step.ask("Which north?")
    return plain_answer(word)


async def async_wait() -> None:
    try:
        while not await asyncio.to_thread(gate.exists):  # noqa: ASYNC110 (another process makes the file)
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        # As a careless handler would, it goes on to give its answer.
        tell("stopped")


async def async_pieces(item: InboxItem, work: AsyncWork, word: str) -> AsyncIterator[str]:
    yield f"try {item['attempts']} \ud83c"
    await async_wait()
    if word == "flaky" and item["attempts"] == 1:
        raise ConnectionError("The model went away.")
    work.annotate(tools_used=["gate"])
    yield LONG if word == "flood" else "\udf00\0"


async def async_handle(item: InboxItem, work: AsyncWork) -> str | AsyncIterator[str]:
    word = begin(item)
    if word in ("stream", "flaky", "flood"):
        return async_pieces(item, work, word)
    if word == "wait":
        await async_wait()
    if word == "ask" and work.step and item["task"] and not item["task"]["notes"]:
        await work.progress("Reading.")
        await work.step.ask("Which north?")
    return plain_answer(word)


async def serve_async() -> None:
    async with AsyncClient() as commons:
        serving = asyncio.create_task(commons.serve(async_handle, retry=0, on_error=on_error, **options))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await serving


with contextlib.suppress(KeyboardInterrupt):
    if kind == "async":
        asyncio.run(serve_async())
    else:
        with Client() as commons:
            signal.signal(signal.SIGTERM, lambda *_: commons.close())
            commons.serve(handle, retry=0, on_error=on_error, **options)
