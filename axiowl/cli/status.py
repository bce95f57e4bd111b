"""`axiowl status`."""

from axiowl import __version__
from axiowl.cli.command import ACCEPTED, NOT_ACCEPTED, command
from axiowl.cli.output import Output
from axiowl.install.executable import this_executable
from axiowl.system.paths import Layout
from axiowl.transports.caller import call


@command("status")
def status(output: Output) -> int:
    """Show the version, the files in use, the service's health, and how much mail is waiting."""
    layout, service = Layout(), call("status", {})
    paths = {
        "agents": layout.agents_view,
        "nodes": layout.nodes_view,
        "delivery_log": layout.delivery_log,
        "events_log": layout.events_log,
        "create_log": layout.create_log,
        "runtime": layout.runtime,
        "store": layout.store,
        "config": layout.config,
    }
    executable = this_executable()
    lines = [f"AxiOwl {__version__}", f"Executable: {executable}", f"State root: {layout.root}"]
    lines += [f"  {name.replace('_', ' ')}: {path}" for name, path in paths.items()]
    lines.append(f"Service: {service['role']}, version {service['version']}, pid {service['pid']}")
    lines.append(f"Endpoint: {service['endpoint']}")
    for actor in service["actors"]:
        crashes = f", {actor['restarts']} crashes, last: {actor['last_error']}" if actor["restarts"] else ""
        process = f", pid {actor['pid']}" if actor["pid"] not in (None, service["pid"]) else ""
        lines.append(f"  {actor['name']}: {actor['state']}{process}{crashes}")
    lines.append(
        f"Agents: {service['agents']}. Nodes: {service['nodes']}. Waiting messages: {service['waiting_messages']}."
    )
    lines += [f"Problem: {service['store_error']}"] if service["store_error"] else []
    about = {"version": __version__, "service_version": service["version"], "executable": executable}
    output.show({**service, **about, "running": True, "state_root": layout.root, "paths": paths}, "\n".join(lines))
    return NOT_ACCEPTED if service["store_error"] else ACCEPTED
