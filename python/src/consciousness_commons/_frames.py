"""The socket's frames, across any number of reconnections."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Callable
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from ._api import Api
from ._errors import CommonsError, error_of, is_passing, message_of, refusal, unreachable
from ._http import Http, segment
from ._timing import backoff
from .types import ServerFrame

HEARTBEAT = 5
# Reading from the socket pauses while this many frames wait for the caller.
BUFFERED_FRAMES = 1000
# A socket that lasted this long was working, so losing it resets the back-off.
STABLE = 0.25


class ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc


def socket_for(http: Http, me: str, since: str | None, heartbeat: float) -> connect:
    query = "" if since is None else f"?{urlencode({'since': since})}"
    return ConnectWithoutRedirects(
        f"ws{http.url.removeprefix('http')}/ws/instance/{segment('instance_id', me)}{query}",
        additional_headers=http.headers,
        ssl=http.tls,
        proxy=None,
        ping_interval=heartbeat,
        ping_timeout=heartbeat,
        close_timeout=min(heartbeat, 1),
        max_size=None,
        max_queue=BUFFERED_FRAMES,
    )


async def follow(
    http: Http, since: str | None, heartbeat: float, on_disconnect: Callable[[CommonsError], object] | None
) -> AsyncGenerator[ServerFrame]:
    me = None
    is_up, failures = True, 0
    while True:
        began = time.monotonic()
        try:
            me = me or (await Api(http).with_options(patience=0).get_me())["instance_id"]
            async with socket_for(http, me, since, heartbeat) as socket:
                while True:
                    frame: ServerFrame = json.loads(await socket.recv())
                    # Nothing is sent on this socket, so an error is about the socket itself.
                    if frame["type"] == "error":
                        raise error_of(frame["error"])
                    is_up = True
                    if isinstance(cursor := frame.get("cursor"), str):
                        since = cursor
                    yield frame
        except CommonsError as error:
            reason = error
        except InvalidStatus as error:
            reason = refusal(http.url, error.response.status_code, bytes(error.response.body))
        except (WebSocketException, OSError, EOFError) as error:
            reason = unreachable(http.url, message_of(error))
        if not is_passing(reason):
            raise reason
        if is_up and on_disconnect:
            on_disconnect(reason)
        failures = 1 if is_up and time.monotonic() - began > STABLE else failures + 1
        is_up = False
        await asyncio.sleep(backoff(reason, failures))
