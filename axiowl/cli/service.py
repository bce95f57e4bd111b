"""`axiowl service`."""

from axiowl.cli.command import command
from axiowl.cli.login import disable, enable  # noqa: F401 (the command table finds them here)
from axiowl.cli.output import Output
from axiowl.system.paths import Layout
from axiowl.transports import starter
from axiowl.transports.endpoint import Endpoint


def _show(output: Output, endpoint: Endpoint | None, text: str) -> None:
    facts = {"pid": None, "version": None, "endpoint": None}
    running = {"pid": endpoint.pid, "version": endpoint.version, "endpoint": endpoint.address} if endpoint else facts
    output.show({"running": endpoint is not None, **running}, text)


def _running(layout: Layout) -> Endpoint | None:
    if found := starter.connect_if_running(layout):
        found[0].close()
    return found[1] if found else None


@command("service run")
def run(output: Output) -> None:
    """Run the service in the foreground, until it is stopped. Exits at once if one is running."""
    from axiowl.actors.service import serve, take_lock

    layout = Layout()

    def say_ready() -> None:
        endpoint = Endpoint.read(layout)
        _show(output, endpoint, f"The AxiOwl service is running for {layout.root}. Ctrl-C stops it.")

    if take_lock(layout):
        serve(layout, say_ready)
    else:
        _show(output, _running(layout), f"An AxiOwl service is already running for {layout.root}.")


@command("service start")
def start(output: Output) -> None:
    """Start the service in the background. Any command that needs it does this too."""
    connection, endpoint = starter.connect_or_start(Layout())
    connection.close()
    _show(output, endpoint, f"The AxiOwl service is running (pid {endpoint.pid}).")


@command("service stop")
def stop(output: Output) -> None:
    """Stop the service. Waiting mail is kept, and turns in progress go on."""
    was_running = starter.stop_if_running(Layout())
    _show(output, None, "The AxiOwl service has stopped." if was_running else "The AxiOwl service is not running.")


@command("service status")
def status(output: Output) -> None:
    """Say whether the service is running, without starting it."""
    endpoint = _running(Layout())
    state = f"running (pid {endpoint.pid}, version {endpoint.version})" if endpoint else "not running"
    _show(output, endpoint, f"The AxiOwl service is {state}.")
