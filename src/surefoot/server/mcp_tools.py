"""Flows as tools for an assistant, over the Model Context Protocol."""

import asyncio
import json
import re
from importlib import metadata
from typing import Any, TextIO

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from surefoot.model.errors import InputError, SurefootError
from surefoot.model.states import RunState
from surefoot.service.callers import acting
from surefoot.service.declared import definitions_of
from surefoot.service.engine import Engine, flows_of
from surefoot.service.flow import Flow

# Many models accept no other names for tools.
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_OF_A_RUN = {"type": "object", "properties": {"runId": {"type": "string"}}, "required": ["runId"]}
_LOOKS = {"show": "A run's state, output and steps.", "why": "Why a run is not moving, and the remedy."}


def build_server(engine: Engine, wait_seconds: float) -> Server[Any]:
    by_tool: dict[str, Flow] = {}
    for flow in flows_of(engine):
        name = _NOT_IN_A_NAME.sub("_", flow.name).strip("_")[:60] or "flow"
        while name in by_tool or name in _LOOKS:
            name += "_"
        by_tool[name] = flow
    looking = types.ToolAnnotations(read_only_hint=True)
    tools = [_tool(name, flow) for name, flow in by_tool.items()]
    tools += (types.Tool(name=n, description=d, input_schema=_OF_A_RUN, annotations=looking) for n, d in _LOOKS.items())

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        acting.set("assistant (MCP)")
        given = call.arguments or {}
        try:
            if call.name in _LOOKS:
                run = engine.get(str(given.get("runId", "")))
                return _result(await (run.why() if call.name == "why" else run.describe()))
            if call.name not in by_tool:
                raise InputError(f"There is no tool {call.name!r}.")
            answer = await _run(engine, by_tool[call.name], given, wait_seconds)
            return _result(answer, failed=answer["state"] in (RunState.ERROR, RunState.TERMINATED))
        except SurefootError as error:
            return _result({"code": error.code, "message": str(error)}, failed=True)

    return Server("surefoot", version=metadata.version("surefoot"), on_list_tools=list_tools, on_call_tool=call_tool)


def _tool(name: str, flow: Flow) -> types.Tool:
    definition = definitions_of(flow)[0]
    own = definition.description or f'Runs the flow "{flow.name}".'
    said = f"{own} A long run goes on after this returns: follow it with show and why, and do not start it again."
    return types.Tool(name=name, title=flow.name, description=said, input_schema=definition.input_schema())


async def _run(engine: Engine, flow: Flow, input: dict[str, Any], seconds: float) -> dict[str, Any]:
    run = await engine.submit(flow, input)
    ending = asyncio.ensure_future(run.result())
    await asyncio.wait([ending], timeout=seconds)
    if not ending.cancel():
        ending.exception()  # `describe` says what it was
    described = await run.describe()
    answer = {"runId": run.id, **{name: described[name] for name in ("state", "output", "usage")}}
    return answer if described["state"] == RunState.FINISHED else answer | {"why": (await run.why())["summary"]}


def _result(value: dict[str, Any], *, failed: bool = False) -> types.CallToolResult:
    text = json.dumps(value, ensure_ascii=False).encode("utf-8", "replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text), is_error=failed
    )


async def serve_over_stdio(engine: Engine, wait_seconds: float, out: TextIO) -> None:
    server = build_server(engine, wait_seconds)
    async with stdio_server(stdout=anyio.wrap_file(out)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
