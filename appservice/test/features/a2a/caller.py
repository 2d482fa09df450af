"""Calls the agent `echo` with the official SDK, and prints what came of each step as JSON."""

import asyncio
import json
import os
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_raw_parts, new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Part,
    Role,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError


def request(text: str, *files: Part) -> SendMessageRequest:
    message = new_text_message(text, role=Role.ROLE_USER)
    message.parts.extend(files)
    return SendMessageRequest(message=message)


def summary(task: Task) -> list[str]:
    files = [data.decode() for one in task.artifacts for data in get_raw_parts(one.parts)]
    return [TaskState.Name(task.status.state), "".join(map(get_artifact_text, task.artifacts)), *files]


async def main(address: str) -> None:
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {os.environ['COMMONS_TOKEN']}"}, timeout=60)
    plain = await create_client(address, ClientConfig(httpx_client=http, streaming=False))
    streaming = await create_client(address, ClientConfig(httpx_client=http))
    seen: dict[str, object] = {}

    files = [Part(raw=data, filename="notes.txt", media_type="text/plain") for data in (b"one", b"two")]
    done = (await anext(plain.send_message(request("read these", *files)))).task
    seen["sent"] = summary(done)
    seen["got"] = summary(await plain.get_task(GetTaskRequest(id=done.id)))

    task_id, text, state = "", "", ""
    async for event in streaming.send_message(request("HANG")):
        task_id = task_id or event.task.id
        text += "".join(map(get_artifact_text, [*event.task.artifacts, event.artifact_update.artifact]))
        if text:
            break
    async for event in streaming.subscribe(SubscribeToTaskRequest(id=task_id)):
        if event.HasField("task"):
            seen["followed"] = summary(event.task)
            seen["canceled"] = summary(await plain.cancel_task(CancelTaskRequest(id=task_id)))
        state = TaskState.Name(event.status_update.status.state)
    seen["streamed"] = [state, text]
    seen["listed"] = [summary(task)[0] for task in (await plain.list_tasks(ListTasksRequest())).tasks]

    refusals = []
    for refused in (done.id, "none"):
        try:
            await plain.cancel_task(CancelTaskRequest(id=refused))
        except (TaskNotCancelableError, TaskNotFoundError) as error:
            refusals.append(type(error).__name__)
    print(json.dumps({**seen, "refusals": refusals}))


asyncio.run(main(sys.argv[1]))
