"""The MCP host: one process that runs the official SDK's server for every connected shim."""

from anyio.abc import TaskGroup

from axiowl.actors.child_process import ChildProcess, run_child
from axiowl.actors.messages import ChildStart
from axiowl.core.requests import WhoAmI
from axiowl.mcp.exchange import Exchange, InputEnded, Join, Line
from axiowl.mcp.server import make_server
from axiowl.transports.channel import Call, Channel
from axiowl.transports.dispatch import handles


class McpHost(ChildProcess):
    def __init__(self, start: ChildStart, tasks: TaskGroup) -> None:
        super().__init__(start, tasks)
        self.door_owner = _Shims(self.supervisor)


class _Shims:
    def __init__(self, service: Channel) -> None:
        self._service, self._server = service, make_server(service)
        self._exchanges: dict[Channel, Exchange] = {}

    @handles(Join)
    def join(self, request: Join, call: Call) -> None:
        exchange = self._exchanges[call.channel] = Exchange(self._server, request)
        call.on_cancel = lambda: self._exchanges.pop(call.channel, None)
        if exchange.host.mailbox:  # it can be written to before its first call
            self._service.tell(WhoAmI(exchange.host))

    @handles(Line, eager=True)
    async def line(self, request: Line, call: Call) -> tuple[bytes, bool]:
        return await self._exchanges[call.channel].answer(request, call)

    @handles(InputEnded)
    def input_ended(self, _: InputEnded, call: Call) -> None:
        self._exchanges[call.channel].end_input()


if __name__ == "__main__":
    run_child(McpHost)
