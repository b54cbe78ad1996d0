"""Drives `sentinel mcp` with the official client, and prints what it got.

usage: mcp-client.py SENTINEL CALLS_AS_JSON
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(binary: str, calls: list[tuple[str, dict[str, Any]]]) -> None:
    environment = {name: value for name, value in os.environ.items() if name.startswith("SENTINEL_")}
    server = StdioServerParameters(command=binary, args=["mcp"], env=environment)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        results = [await session.call_tool(name, arguments) for name, arguments in calls]
    parts = {"tools": tools, "results": results}
    print(json.dumps({key: [it.model_dump(mode="json", by_alias=True) for it in part] for key, part in parts.items()}))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
