"""Drives an MCP server with the official SDK's client: one JSON call a line in, one JSON answer a line out."""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, MCPError, StdioServerParameters


async def answer(client: Client, call: dict[str, Any]) -> dict[str, Any]:
    if call["tool"] == "tools/list":
        return (await client.list_tools()).model_dump(by_alias=True)
    messages: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.append(message)

    task = asyncio.create_task(client.call_tool(call["tool"], call["arguments"], progress_callback=note))
    if call["held"]:
        await asyncio.to_thread(sys.stdin.readline)
        task.cancel()
    try:
        result = (await task).model_dump()
    except asyncio.CancelledError:
        return {}
    except MCPError as error:
        return {"text": f"protocol: {error}", "is_error": True}
    return {"text": result["content"][0]["text"], "is_error": result["is_error"], "progress": messages}


async def main(mode: Any, command: str, *args: str) -> None:
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await answer(client, json.loads(line))), flush=True)


asyncio.run(main(*sys.argv[1:]))
