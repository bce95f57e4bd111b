"""A laptop that nobody can call, and a server that it calls `front`."""

from contextlib import ExitStack, contextmanager

from axiowl.core.ids import new_message_id
from tests.harness.paper import Paper, SandboxCaller
from tests.harness.sandbox import Sandbox
from tests.harness.sshd import Client, Server


class Machine(Paper):
    def __init__(self, sandbox: Sandbox, name: str, **settings):
        super().__init__(sandbox)
        self.run, self.json = sandbox.run, sandbox.json
        self.configure(node_name=name, **settings)

    def mailbox(self, name: str) -> None:
        self.call("add_agents", agents=[{"name": name, "provider": "mailbox"}])

    def bodies(self, mailbox: str = "me") -> list[str]:
        return [letter["body"] for letter in self.letters(mailbox)]

    def send_all(self, to: str, bodies: list[str], sender: str = "me") -> list[dict]:
        """Without waiting for one receipt before the next send."""
        with SandboxCaller(self.sandbox) as caller:
            shared = {"to": to, "sender": sender}
            calls = [
                caller.start("send", {**shared, "body": b.encode(), "message_id": new_message_id()}) for b in bodies
            ]
            receipts = {call_id: receipt for call_id, _, receipt in (caller.next() for _ in calls)}
        assert all(receipt["accepted_by_axiowl"] for receipt in receipts.values()), receipts
        return [receipts[call_id] for call_id in calls]

    def final(self, sent: dict) -> dict:
        receipt = self.receipt(sent, "settled")
        assert receipt["settled"], receipt
        return receipt

    def far_names(self) -> set[str]:
        self.call("discover", what="remote")
        rows = self.call("list_agents", refresh=False)
        return {f"{row['display_name']}@{row['node_id']}" for row in rows if row["provider"] == "remote"}


class Pair:
    def __init__(self, laptop: Machine, front: Machine, sshd_config: str):
        self.laptop, self.front = laptop, front
        self.ssh, self.sshd = Client(laptop.sandbox), Server(front.sandbox, sshd_config)

    def join(self, *options: str, forced: str = "") -> "Pair":
        self.ssh.join("front", self.sshd, *options, forced=forced)
        return self

    @contextmanager
    def link_down(self):
        self.sshd.stop()
        try:
            yield
        finally:
            self.sshd.start()


@contextmanager
def two_machines(sshd_config: str = "", **settings):
    """No service runs yet. The laptop ends first, or it would start the other's service again."""
    with ExitStack() as stack:
        front, laptop = (Machine(stack.enter_context(Sandbox()), name, **settings) for name in ("front", "laptop"))
        yield Pair(laptop, front, sshd_config)
        for machine in laptop, front:
            log = machine.sandbox.state / "logs" / "service.log"
            assert "Traceback" not in (log.read_text() if log.exists() else ""), log.read_text()
