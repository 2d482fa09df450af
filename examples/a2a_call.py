"""Asks an exposed agent a question over A2A, and prints the answer as it comes.

pip install a2a-sdk
COMMONS_TOKEN=... python examples/a2a_call.py http://localhost:8001/a2a/scout "What is new?"
"""

import asyncio
import os
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import Role, SendMessageRequest


async def main(address: str, question: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['COMMONS_TOKEN']}"}
    config = ClientConfig(httpx_client=httpx.AsyncClient(headers=headers, timeout=60))
    request = SendMessageRequest(message=new_text_message(question, role=Role.ROLE_USER))
    async with await create_client(address, config) as client:
        async for event in client.send_message(request):
            for artifact in [*event.task.artifacts, event.artifact_update.artifact]:
                print(get_artifact_text(artifact), end="", flush=True)
            for status in [event.task.status, event.status_update.status]:
                if status.HasField("message"):
                    print(get_message_text(status.message), file=sys.stderr)
    print()


asyncio.run(main(sys.argv[1].removesuffix("/.well-known/agent-card.json"), sys.argv[2]))
