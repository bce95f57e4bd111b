"""The MCP host: one process that runs the official SDK's server once for each connected shim."""

import contextlib

from anyio.abc import TaskGroup

from axiowl.actors.child_process import ChildProcess, run_child
from axiowl.actors.messages import ChildStart
from axiowl.core.errors import AxiOwlError
from axiowl.core.requests import WhoAmI
from axiowl.mcp.lines import InputEnded, Join, Line, Lines
from axiowl.mcp.server import CURRENT, make_server
from axiowl.transports.channel import Call, Channel
from axiowl.transports.dispatch import handles


class McpHost(ChildProcess):
    def __init__(self, start: ChildStart, tasks: TaskGroup) -> None:
        super().__init__(start, tasks)
        self.door_owner = _Shims(self.supervisor, tasks)


class _Shims:
    def __init__(self, service: Channel, tasks: TaskGroup) -> None:
        self._service, self._tasks = service, tasks
        self._server = make_server(service)
        self._options = self._server.create_initialization_options()
        self._lines: dict[Channel, Lines] = {}

    @handles(Join)
    def join(self, request: Join, call: Call) -> None:
        lines = self._lines[call.channel] = Lines(request, call)
        call.on_cancel = lines.scope.cancel
        self._tasks.start_soon(self._serve, lines, call)

    async def _serve(self, lines: Lines, call: Call) -> None:
        CURRENT.set(lines)
        try:
            with lines.scope:
                if lines.host.mailbox:  # it can be written to before its first call
                    with contextlib.suppress(AxiOwlError):
                        await self._service.ask(WhoAmI(lines.host))
                await self._server.run(lines, lines, self._options)
        except Exception as error:
            call.fail(AxiOwlError(f"the MCP server failed: {error!r}"))
        finally:
            self._lines.pop(call.channel, None)

    @handles(Line)
    def line(self, request: Line, call: Call) -> None:
        self._lines[call.channel].take(request, call)

    @handles(InputEnded)
    def input_ended(self, _: InputEnded, call: Call) -> None:
        self._lines[call.channel].end_waits()


if __name__ == "__main__":
    run_child(McpHost)
