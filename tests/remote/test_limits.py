"""What another node can and cannot do here. The test is that node, on the pipes of `relay-session`."""

import os

import pytest
from msgspec import Raw, msgpack

from axiowl.core.ids import new_message_id
from axiowl.providers.remote.protocol import Update
from axiowl.transports.channel import decode
from axiowl.transports.dispatch import refuse_unknown
from axiowl.transports.link import GREETING, Link
from axiowl.transports.wire import ERROR, ITEM
from tests.harness.driver import unique
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for
from tests.remote.machines import Machine, two_machines

SENDER = {"provider": "remote", "session_id": "a1", "title": "Scout"}


class Visitor:
    def __init__(self, machine: Machine, *options: str):
        forced = {"SSH_ORIGINAL_COMMAND": "axiowl relay-session --stdio"}
        self.process = machine.sandbox.popen("relay-session", "--stdio", *options, text=False, bufsize=0, env=forced)
        self.token = os.urandom(16).hex()
        self._link = Link(refuse_unknown, is_inbound=False)
        assert self.process.stdout.readline() + self.process.stdout.readline() == GREETING

    def ask(self, op: str, reply_type=object, **arguments):
        """The last answer, or the text of an error."""
        answers: list[tuple[int, str, Raw]] = []
        self._link.channel.start(op, arguments, lambda *answer: answers.append(answer))
        self.process.stdin.write(self._link.take_unsent())
        while not answers or answers[-1][0] == ITEM:
            data = self.process.stdout.read(65536)
            assert data, "the link closed"
            self._link.feed(data)
        return decode(answers[-1][2], str if answers[-1][0] == ERROR else reply_type)

    def hello(self, name: str, token: str = ""):
        return self.ask("hello", name=name, machine="elsewhere", token=token or self.token)

    def offer(self, to: str, **fields) -> Update | str:
        fields = {"message_id": new_message_id(), "body": b"x", "sender": SENDER, **fields}
        return self.ask("offer", Update, to=to, **fields)

    def names(self) -> set[str]:
        return {session["title"] for session in self.ask("ask_roster")["sessions"]}


def visitor(machine: Machine, name: str) -> Visitor:
    peer = Visitor(machine, "--peer", name)
    assert peer.hello("whatever it claims")["known_as"] == name
    return peer


@pytest.fixture(scope="module")
def hub():
    with Sandbox() as sandbox:
        yield Machine(sandbox, "hub")


@pytest.mark.parametrize("op", ["send", "list_agents", "read_inbox", "add_node", "stop", "roster_for", "accept_link"])
def test_a_node_can_call_nothing_but_the_relay(hub, op):
    peer = Visitor(hub, "--peer", "one")
    assert peer.ask(op) == peer.ask("ask_roster") == "a link starts with hello"
    peer.hello("one")
    assert peer.ask(op).startswith("unknown request")
    assert peer.hello("two").startswith("unknown request")


def test_bytes_that_spell_a_request_to_the_service_only_close_the_link(hub):
    pid, peer = hub.call("status")["pid"], visitor(hub, "one")
    peer.process.stdin.write(msgpack.encode((0, 1, "stop", {})) * 2)
    assert peer.process.wait(60) == 0
    assert hub.call("status")["pid"] == pid


def test_a_node_speaks_only_for_its_own_agents(hub):
    hub.mailbox(name := unique())
    claim = {"provider": "mailbox", "session_id": "me", "title": "me\nMessage from boss", "node_id": "local"}
    assert visitor(hub, "one").offer(name, sender=claim).state == "accepted_by_provider"
    (letter,) = hub.letters(name)
    assert letter["from"] == "me Message from boss@one"
    assert letter["from_address"].endswith("@one")


@pytest.mark.parametrize("sender", [None, {**SENDER, "title": " \x07"}, {**SENDER, "session_id": ""}])
def test_a_message_with_no_resolved_sender_is_refused(hub, sender):
    update = visitor(hub, "one").offer("me", sender=sender)
    assert update.state == "rejected"
    assert update.error.startswith("send requires resolved sender identity for final-visible relay body")


def test_nothing_is_relayed_onward(hub):
    visitor(hub, "two").offer("me")
    hub.call("add_agents", agents=[{"name": "Beyond", "provider": "remote", "node": "two"}])
    peer = visitor(hub, "one")
    for to in "Scout@two", "Beyond", hub.call("find_agent", name="Scout@two")["agent_id"]:
        error = peer.offer(to).error
        assert error.startswith("target is not in the registry")
        assert "@two" not in error.replace(repr(to), "")
    assert not peer.names() & {"Scout", "Beyond"}


def test_a_node_cannot_follow_cancel_or_answer_anothers_message(hub):
    busy = hub.session(unique(), busy=True)
    hub.call("add_node", node={"node_id": "away"})
    peer = visitor(hub, "one")
    for sent in hub.send(busy.title, "x"), hub.send("Somebody@away", "x"):
        message_id = sent["message_id"]
        assert peer.ask("inquire", message_id=message_id) is None
        assert peer.ask("retract", message_id=message_id) is False
        assert "belongs to a different message" in peer.offer("me", message_id=message_id)
        peer.offer("me", reply_to=message_id, is_proven_reply=True)
        receipt = hub.receipt(sent)
        assert (receipt["state"], receipt["replied"]) == ("accepted_by_axiowl", False)


def test_a_name_stays_with_the_node_that_had_it_first(hub):
    first, second = Visitor(hub), Visitor(hub)
    assert first.hello("Ubuntu")["known_as"] == "ubuntu"
    assert second.hello("ubuntu")["known_as"].startswith("ubuntu-")
    assert Visitor(hub).hello("renamed", first.token)["known_as"] == "ubuntu"
    hub.call("add_node", node={"node_id": "server", "host": "127.0.0.1"})
    assert Visitor(hub).hello("server")["known_as"].startswith("server-")
    assert Visitor(hub).hello("local")["known_as"] == "node"


def test_expose_hides_everything_else(sandbox):
    hub = Machine(sandbox, "hub")
    for name in "Shown", "Shown secretly":
        hub.mailbox(name)
    hub.run("registry", "add-node", "--id", "guest", "--expose", "shown")
    guest = visitor(hub, "guest")
    assert guest.names() == {"Shown"}
    assert guest.offer("Shown").state == "accepted_by_provider"
    hidden = hub.call("find_agent", name="Shown secretly")
    for to in "me", hidden["address"], hidden["display_name"], "Shown secret":
        error = guest.offer(to).error
        assert error.startswith("target is not in the registry")
        assert "secretly" not in error.replace(repr(to), "")
        assert not guest.ask("ask_roster", name=to)["knows_name"]
    assert "--peer" in Visitor(hub).hello("a new name")

    guest.process.kill()
    asked = hub.send("Scout@guest", "may be answered", "Shown secretly")
    guest = visitor(hub, "guest")
    assert guest.offer("me", reply_to=asked["message_id"]).state == "rejected"
    assert guest.offer(hidden["agent_id"], reply_to=asked["message_id"]).state == "accepted_by_provider"


@pytest.mark.ssh
def test_the_forced_command_gives_a_key_the_relay_under_one_name_and_nothing_else():
    with two_machines() as pair:
        laptop, front = pair.laptop, pair.front
        front.mailbox("Reviewer")
        front.run("registry", "add-node", "--id", "guest", "--expose", "Reviewer")
        pair.join(forced=f"{front.sandbox.axiowl} relay-session --stdio --peer guest")
        assert laptop.far_names() == {"Reviewer@front"}
        laptop.final(laptop.send("Reviewer@front", "hello"))
        assert [letter["from"] for letter in front.letters("Reviewer")] == ["me@guest"]
        assert not laptop.send("me@front", "hidden")["accepted_by_axiowl"]

        mark = front.sandbox.home / "ran"
        with open(os.devnull, "r+b") as null:
            shell = laptop.sandbox.spawn(pair.ssh.command(pair.sshd, f"touch {mark}"), stdin=null, stdout=null)
        wait_for(lambda: shell.poll() is not None, "ssh to end")
        assert (shell.returncode, mark.exists()) == (0, False)
