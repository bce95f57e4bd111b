"""The SDK's server, with our tools."""

from typing import Any

import mcp_types as types
import msgspec
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from msgspec.structs import replace

from axiowl import __version__
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall, digest_arguments
from axiowl.mcp.exchange import Origin
from axiowl.mcp.schemas import INSTRUCTIONS, TOOLS
from axiowl.mcp.tools import Result, ToolCall
from axiowl.transports.channel import Channel

_DECLARED = {tool["name"]: tool["inputSchema"]["properties"].keys() for tool in TOOLS}
_CLIENT_INFO = "io.modelcontextprotocol/clientInfo"


def make_server(service: Channel) -> Server[Any]:
    tools = [types.Tool.model_validate(tool) for tool in TOOLS]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        origin, arguments = context.request, params.arguments or {}
        assert isinstance(origin, Origin)
        try:
            if params.name not in _DECLARED:
                raise AxiOwlError(f"there is no tool {params.name[:60]!r}; use one of: {', '.join(_DECLARED)}")
            host = _host_call(origin.exchange.host, context, params.name, arguments)
            call = ToolCall(service, origin.exchange, origin.key, host, arguments)
            result: Result = await getattr(call, params.name.removeprefix("axiowl_"))()
        except msgspec.ValidationError as error:
            result = _error(
                f"bad arguments for {params.name}: {str(error).replace('$.', '')}; correct them and call again"
            )
        except AxiOwlError as error:
            result = _error(str(error))
        # Not a model, which the SDK would only turn into this before it checks it.
        content = [{"type": "text", "text": result.text}]
        return {
            "content": content,
            "structuredContent": result.data,
            "isError": result.is_error,
            "resultType": "complete",
        }

    server = Server(
        "axiowl", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    server.middleware.clear()  # tracing, for which this process has no exporter
    return server


def _error(text: str) -> Result:
    return Result(text, {"error": text}, is_error=True)


def _host_call(shim: HostCall, context: ServerRequestContext[Any], tool: str, arguments: dict[str, Any]) -> HostCall:
    if shim.mailbox:
        return replace(shim, client_name=_client_name(context), request_id=str(context.request_id), tool=tool)
    declared = {name: value for name, value in arguments.items() if name in _DECLARED[tool]}
    return replace(
        shim,
        client_name=_client_name(context),
        meta=dict((context.params or {}).get("_meta") or {}),
        request_id=str(context.request_id),
        tool=tool,
        stamps={name: value for name, value in arguments.items() if name not in declared},
        arguments_digest=digest_arguments(declared),
    )


def _client_name(context: ServerRequestContext[Any]) -> str:
    if params := context.session.client_params:
        return params.client_info.name
    info = ((context.params or {}).get("_meta") or {}).get(_CLIENT_INFO)
    return str(info.get("name", "")) if isinstance(info, dict) else ""
