"""The actor that keeps the child processes: the MCP host, and an edge for each provider in use."""

from anyio.abc import TaskGroup

from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.child import Child
from axiowl.actors.messages import ChildHealth, ChildReady, OpenDoor, ToChild
from axiowl.core.errors import BadRequest
from axiowl.core.requests import Attach, Health
from axiowl.providers.table import PROVIDERS
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import Dispatcher, handles
from axiowl.transports.listener import Listener

MCP = "mcp"
_MODULES = {MCP: "axiowl.mcp.host"} | dict.fromkeys(PROVIDERS, "axiowl.actors.edge_host")


class Children(Actor):
    name = "children"

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        # What a child asks goes to whichever actor handles it.
        dispatch = Dispatcher(tasks, _Greeter(self), otherwise=port.forward)
        self._listener = Listener(around.doors, "children", dispatch, max_frame=2**28)
        self._children: dict[str, Child] = {}

    async def run(self) -> None:
        await self._listener.serve()

    def child(self, name: str) -> Child:
        if name not in _MODULES:
            raise BadRequest(f"there is no child process called {name[:60]!r}; use one of {', '.join(_MODULES)}")
        if name not in self._children:
            self._children[name] = Child(
                name, _MODULES[name], self._listener.address, self.around, self.port, self.tasks
            )
        return self._children[name]

    @handles(ToChild)
    def to_child(self, request: ToChild, call: Call) -> None:
        if request.only_if_running and not (request.child in self._children and self.child(request.child).is_alive):
            call.done()
        else:
            self.child(request.child).forward(request.name, request.payload, call)

    @handles(Attach)
    def attach(self, request: Attach, call: Call) -> None:
        self.child(request.child).forward(OpenDoor.op, OpenDoor(), call)

    @handles(ChildHealth)
    def health(self, _: ChildHealth) -> list[Health]:
        return [child.health() for child in self._children.values()]


class _Greeter:
    def __init__(self, children: Children) -> None:
        self._children = children

    @handles(ChildReady)
    def ready(self, request: ChildReady, call: Call) -> None:
        self._children.child(request.name).greet(request.token, call.channel)
