"""Lets a test drive PyPI's MCP client, with a line of JSON for each call and each answer.

usage: client.py MODE stdio PROGRAM ARGUMENT...
       client.py MODE http URL TOKEN
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def connect(mode: str, transport: str, target: str, *rest: str) -> Client:
    """Returns a client. MODE is `legacy` for the protocol with a handshake, or `auto` for the newest."""
    if transport == "stdio":
        return Client(StdioServerParameters(command=target, args=list(rest), env=dict(os.environ)), mode=mode)
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=120, trust_env=False)
    return Client(streamable_http_client(target, http_client=http), mode=mode)


async def main() -> None:
    """Prints the list of tools, and then answers each call."""
    async with connect(*sys.argv[1:]) as client:
        print((await client.list_tools()).model_dump_json(by_alias=True), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                answer = (await client.call_tool(*json.loads(line))).model_dump_json(by_alias=True)
            except MCPError as error:
                answer = json.dumps({"protocolError": error.message})
            print(answer, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
