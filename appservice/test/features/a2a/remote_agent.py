"""A remote agent on the official SDK. A word in the message chooses what it does, and it prints what it is sent."""

import asyncio
import json
import sys

import uvicorn
from a2a.helpers import get_raw_parts, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

PORT, KEY = int(sys.argv[1]), sys.argv[2]


class Scripted(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        text = context.get_user_input()
        print(json.dumps({"text": text, "context": context.context_id, "task": context.task_id}), flush=True)
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await task.start_work()
        if "train" in text:
            await task.add_artifact([Part(text="There are seats.")], "offer")
        if "BOOK" in text:
            await task.requires_input(task.new_agent_message([Part(text="Which day?")]))
            return
        if "FAIL" in text:
            await task.failed(task.new_agent_message([Part(text=f"No seats for {KEY}")]))
            return
        await task.add_artifact([Part(text="Heard: ")], "answer")
        if "HANG" in text:
            await asyncio.Event().wait()
        await task.add_artifact([Part(text=text)], "answer", append=True, last_chunk=True)
        for data in get_raw_parts(context.message.parts):
            await task.add_artifact([Part(raw=data.upper(), filename="loud.txt", media_type="text/plain")])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        print(json.dumps({"canceled": context.task_id}), flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def routes(path: str, *, streaming: bool, version: str) -> list[BaseRoute]:
    # Cards often name the address on which their server listens, and not the one by which it is reached.
    interface = AgentInterface(
        url=f"http://localhost:{PORT}{path}", protocol_binding="JSONRPC", protocol_version=version
    )
    card = AgentCard(
        name="Scripted",
        description="Does as it is told.",
        version="1",
        capabilities=AgentCapabilities(streaming=streaming),
        supported_interfaces=[interface],
    )
    handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore(), card)
    return [
        *create_agent_card_routes(card, card_url=f"{path}/.well-known/agent-card.json"),
        *create_jsonrpc_routes(handler, path, enable_v0_3_compat=True),
    ]


agents = Starlette(
    routes=routes("/streams", streaming=True, version="1.0") + routes("/old", streaming=False, version="0.3")
)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    is_refused = scope["method"] == "POST" and (b"authorization", f"Bearer {KEY}".encode()) not in scope["headers"]
    await (Response(status_code=401) if is_refused else agents)(scope, receive, send)


uvicorn.run(app, port=PORT, lifespan="off", log_level="warning", timeout_graceful_shutdown=1)
