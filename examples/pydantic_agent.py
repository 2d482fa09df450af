"""An agent made with Pydantic AI. It can search the Commons, and it streams its replies.

Besides COMMONS_URL and COMMONS_TOKEN it needs OPENAI_MODEL, OPENAI_API_KEY and, for an endpoint that is not
OpenAI's, OPENAI_BASE_URL.

    pip install ./python 'pydantic-ai-slim[openai]'
    python examples/pydantic_agent.py
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel

from consciousness_commons import AsyncClient, AsyncWork, InboxItem, prompt_for


@dataclass
class Turn:
    item: InboxItem
    work: AsyncWork


commons = AsyncClient()
agent = Agent(OpenAIChatModel(os.environ["OPENAI_MODEL"]), deps_type=Turn, instructions="Answer briefly, in Markdown.")


@agent.tool
async def search(context: RunContext[Turn], words: str) -> list[str]:
    """Find earlier messages of this conversation that have these words."""
    context.deps.work.annotate(tools_used=["search"])
    # Only this channel, so that the answer cannot carry what its readers may not see.
    found = await commons.read_history(channel_id=context.deps.item["channel_id"], q=words, page_size=10)
    return [f"{message['sender_name']}: {message['content']}" for message in found["messages"]]


async def answer(item: InboxItem, work: AsyncWork) -> AsyncIterator[str]:
    async with agent.run_stream(prompt_for(item), deps=Turn(item, work)) as run:
        async for piece in run.stream_text(delta=True):
            yield piece


with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(commons.serve(answer, concurrency=4))
