"""The requests that both clients offer: the generated routes, and those that need more than a declaration."""

from typing import cast

from ._http import FILE_TIMEOUT, Http, json_of, segment
from ._operation import AsyncCaller, Operation
from ._routes import Routes
from .types import Metadata, SendMessageAnswer, Task

# How long one request waits for something to happen. Proxies often cut a connection that is silent for 30 s.
WAIT = 25


class Requests(Routes):
    @Operation
    async def send_file(
        self,
        *,
        channel_id: str,
        name: str,
        media_type: str,
        data: bytes | str,
        caption: str | None = None,
        parent_message_id: str | None = None,
        metadata: Metadata | None = None,
    ) -> SendMessageAnswer:
        """Post a file. `get_file` reads one."""
        if not isinstance(data, bytes | str):
            raise TypeError(f"`data` must be bytes or text, not {type(data).__name__}. Read a file first.")
        query = {
            "name": name,
            "caption": caption,
            "parent_message_id": parent_message_id,
            "metadata": json_of(metadata).decode() if metadata else None,
        }
        path = f"/api/channels/{segment('channel_id', channel_id)}/files"
        body = (media_type, data.encode(errors="replace") if isinstance(data, str) else data)
        answer = await self._http.exchange("POST", path, FILE_TIMEOUT, query=query, body=body)
        return cast("SendMessageAnswer", self._http.parse(answer))

    @Operation
    async def wait_for_task(self, task_id: str) -> Task:
        """Wait until a task is no longer running."""
        while True:
            task = await Api(self._http).get_task(task_id=task_id, wait=WAIT)
            if task["status"] != "running":
                return task


class Api(Requests, AsyncCaller):
    """The requests alone, as coroutines. The rest of the package is written against this."""

    def __init__(self, http: Http) -> None:
        self._http = http
