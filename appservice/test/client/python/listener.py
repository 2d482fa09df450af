"""Prints each connection, outage and message of the feed, until a message says "end".

Usage: listener.py sync|async [CURSOR]
"""

import asyncio
import sys

from consciousness_commons import AsyncClient, Client, CommonsError
from consciousness_commons.types import ServerFrame

since = sys.argv[2] if len(sys.argv) > 2 else None


def on_disconnect(_: CommonsError) -> None:
    print("outage", flush=True)


def is_last(frame: ServerFrame) -> bool:
    if frame["type"] == "connection":
        print("connected", flush=True)
    if frame["type"] != "message":
        return False
    print("heard", frame["message"]["content"], frame["cursor"], flush=True)
    return frame["message"]["content"] == "end"


async def listen() -> None:
    async with AsyncClient() as commons:
        async for frame in commons.frames(since=since, heartbeat=1, on_disconnect=on_disconnect):
            if is_last(frame):
                return


try:
    if sys.argv[1] == "async":
        asyncio.run(listen())
    else:
        any(map(is_last, Client().frames(since=since, heartbeat=1, on_disconnect=on_disconnect)))
except CommonsError as error:
    sys.exit(error.code)
