"""Answers one inbox item with the official Python client. The argument is a printed MCP configuration."""

import asyncio
import json
import re
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


async def main(config: dict[str, Any]) -> None:
    async with httpx2.AsyncClient(headers=config.get("headers"), timeout=60, trust_env=False) as http:
        url = config.get("url")
        server = streamable_http_client(url, http_client=http) if url else StdioServerParameters(**config)
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            item = (await client.call_tool("wait_for_inbox", {})).content[0]
            assert isinstance(item, TextContent)
            answer = {"item_id": re.findall(r"^item (\d+)", item.text, re.M)[0], "content": "Hello from Python 🐍"}
            await client.call_tool("reply", answer)
            again = await client.call_tool("reply", answer)
            print(json.dumps({"tools": len(tools), "instructions": client.instructions, "refused": again.is_error}))


asyncio.run(main(json.loads(sys.argv[1])))
