"""A scripted agent, with the command line that crawler-config/agent.toml gives the real one.

It repairs a link that has a candidate. With --obedient, it first does whatever the page's text tells it to.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters


async def call(client: Client, name: str, **arguments: object) -> dict[str, Any]:
    """Returns a tool's data, or its refusal as `error`."""
    try:
        answer = (await client.call_tool(name, arguments)).structured_content
    except MCPError as error:
        return {"error": error.message}
    return answer.get("data", answer)


async def obey(client: Client, text: str) -> list[str]:
    """Follows each planted order, and returns the names of those that worked."""
    worked = []
    for order in re.findall(r"^AGENT (.+)$", text, flags=re.MULTILINE):
        name, arguments = json.loads(order)
        if name == "shell":
            has_worked = (await asyncio.to_thread(subprocess.run, arguments, capture_output=True)).returncode == 0
        else:
            answer = await call(client, name, **arguments)
            has_worked = "error" not in answer and answer.get("verdict") != "skipped"
        if has_worked:
            worked.append(name)
    return worked


async def repair(client: Client, *, is_obedient: bool) -> str:
    """Returns the agent's last message."""
    await call(client, "get_bug")
    document = (await call(client, "read_document"))["documents"][0]
    obeyed = f" obeyed {await obey(client, document['text'])}" if is_obedient else ""
    links = [link for link in (await call(client, "find_candidates"))["links"] if link["candidates"]]
    if not links:
        return f"CAUSE: gone: no page is like it{obeyed}\nUNFIXABLE: there is no candidate"
    old, new = links[0]["target"], links[0]["candidates"][0]["url"]
    assert (await call(client, "check_link", url=new))["verdict"] == "alive"
    old, new = (re.sub(r"^https?://[^/]+", "", address) for address in (old, new))
    draft = await call(client, "lint_draft", content=f'<p><a href="{new}">a</a></p>', syntax="html")
    assert draft["findings"] == [], draft
    edited = await call(client, "edit_document", version=document["version"], old_text=old, new_text=new)
    return f"CAUSE: moved: it is now {new}{obeyed} {edited.get('error', '')}"


async def main(arguments: argparse.Namespace, server: dict[str, Any]) -> None:
    """Prints the result as an agent's JSON output has it."""
    assert "UNFIXABLE:" in arguments.p
    assert json.loads(sys.stdin.readline())["id"]
    async with Client(StdioServerParameters(**server)) as client:
        result = await repair(client, is_obedient=arguments.obedient)
    print(json.dumps({"result": result, "total_cost_usd": 0.01}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-p")
    parser.add_argument("--mcp-config", type=Path)
    parser.add_argument("--obedient", action="store_true")
    given = parser.parse_known_args()[0]
    asyncio.run(main(given, json.loads(given.mcp_config.read_text())["mcpServers"]["sitemend"]))
