"""Makes requests while the test injects faults, and prints what came of each. Usage: calls.py CHANNEL"""

import asyncio
import gc
import json
import sys
import threading
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, assert_type

from consciousness_commons import AsyncClient, Client, CommonsError
from consciousness_commons.types import SendMessageAnswer, Task

channel_id = sys.argv[1]
commons = Client()

if TYPE_CHECKING:
    # mypy reports an ignore that is not needed, so these fail if the routes lose their types.
    assert_type(commons.wait_for_task("id"), Task)
    assert_type(asyncio.run(AsyncClient().send_message(channel_id="a", content="b")), SendMessageAnswer)
    commons.send_message(channel_id="a")  # type: ignore[call-arg]
    commons.send_message(channel_id="a", content=1)  # type: ignore[arg-type]
    assert_type(commons.get_me()["current_phase"], int | None)


def refusal_of(call: Callable[[], object]) -> object:
    try:
        call()
    except CommonsError as error:
        return [error.code, error.retry_after]
    except TypeError as error:
        return str(error)
    return None


async def send_async() -> None:
    async def pieces() -> AsyncIterator[str]:
        yield "async "
        yield "stream"

    async with AsyncClient() as client:
        await client.send_message(channel_id=channel_id, content="retried async")
        await client.stream(channel_id, pieces())


commons.send_message(channel_id=channel_id, content="retried sync")
commons.stream(channel_id, [" ", "sync ", "stream"])
asyncio.run(send_async())
for _ in range(2):
    commons.with_options(idempotency_key="my 🐍").with_options(patience=100).send_message(
        channel_id=channel_id, content="keyed 🐍"
    )
file = commons.send_file(channel_id=channel_id, name="a b&c.bin", media_type="application/x-test", data=b"\0\xff")
outcome = {
    "file": list(commons.get_file(message_id=file["message_id"])),
    "from_nobody": commons.read_history(channel_id=channel_id, from_="nobody")["messages"],
    "held": refusal_of(lambda: commons.send_message(channel_id=channel_id, content="held")),
    "impatient": refusal_of(commons.with_options(patience=0.1).count_unread),
    "slash": refusal_of(lambda: commons.get_message(message_id="../me")),
    "dots": refusal_of(lambda: commons.get_message(message_id="..")),
    "misspelt": refusal_of(lambda: commons.get_message(message_id="a", chanel="b")),  # type: ignore[call-arg]
    "handler": refusal_of(lambda: commons.serve(lambda item: "")),  # type: ignore[arg-type, misc]
}

# A client that is dropped or closed takes its thread with it, or this would never end.
commons = Client()
commons.close()
gc.collect()
for thread in threading.enumerate():
    if thread.name == "commons":
        thread.join()
print(json.dumps(outcome))
