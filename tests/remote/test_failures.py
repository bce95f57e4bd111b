"""Each reason for having no link is named, and the mail waits for it to be mended."""

import os
import subprocess

import pytest

from tests.harness.driver import unique
from tests.harness.sshd import program
from tests.harness.waiting import wait_for
from tests.remote.machines import two_machines

pytestmark = pytest.mark.ssh


@pytest.fixture(scope="module")
def shared_pair():
    with two_machines() as pair:
        for machine in pair.laptop, pair.front:
            machine.set_constants("axiowl.transports.link", BEAT_SECONDS=1.0)
        yield pair


@pytest.fixture
def pair(shared_pair):
    yield shared_pair
    shared_pair.laptop.run("registry", "remove-node", "front", check=False)
    shared_pair.ssh.known_hosts.write_text("")


def waits_because(pair, words: str):
    sent = pair.laptop.send("me@front", body := unique())
    pair.laptop.wait_until_waiting(sent, words)
    assert words in pair.laptop.run("discover", "remote", check=1).stdout
    return sent, body


def arrives_when_mended(pair, sent, body, *options):
    pair.ssh.known_hosts.write_text("")
    pair.join(*options).laptop.run("discover", "remote")
    assert pair.laptop.final(sent)["accepted_by_provider"]
    assert pair.front.bodies().count(body) == 1


def test_a_refused_key(pair):
    pair.sshd.revoke(pair.ssh)
    pair.ssh.trust(pair.sshd)
    pair.ssh.add_node("front", pair.sshd)
    waiting = waits_because(pair, "refused the key")
    assert "FAIL node front: 127.0.0.1 refused the key" in pair.laptop.run("doctor", check=1).stdout
    arrives_when_mended(pair, *waiting)
    assert "node front: connected" in pair.laptop.run("doctor", check=False).stdout


def test_an_unknown_host_key_is_not_accepted(pair):
    pair.sshd.authorize(pair.ssh)
    pair.ssh.add_node("front", pair.sshd)
    waiting = waits_because(pair, "the host key of 127.0.0.1 is not known")
    assert pair.ssh.known_hosts.read_text() == ""
    arrives_when_mended(pair, *waiting)


def test_a_changed_host_key(pair):
    pair.join().sshd.change_host_key()
    arrives_when_mended(pair, *waits_because(pair, "the host key of 127.0.0.1 has changed"))


def test_a_missing_program_and_one_whose_path_is_not_shell_text(pair):
    home = pair.front.sandbox.home
    odd = "my tools/$(touch ~/ran) `touch ~/ran`; touch ~/ran #/axiowl"
    pair.join("--program", f"~/{odd}")
    waiting = waits_because(pair, "was not found on 127.0.0.1")
    (home / odd).parent.mkdir(parents=True)
    (home / odd).symlink_to(pair.front.sandbox.axiowl)
    arrives_when_mended(pair, *waiting, "--program", f"~/{odd}")
    assert not (home / "ran").exists()


def test_a_program_in_the_users_own_bin_is_found(pair):
    sandbox = pair.front.sandbox
    (sandbox.folder("home/.local/bin") / "axiowl").symlink_to(sandbox.axiowl)
    pair.join(forced="PATH=/nowhere; eval $SSH_ORIGINAL_COMMAND")
    assert "me@front" in pair.laptop.far_names()


def test_a_version_mismatch(pair):
    pair.join(forced="echo AXIOWL-RELAY 99 7.0.0; cat")
    arrives_when_mended(pair, *waits_because(pair, "version mismatch: that node runs AxiOwl 7.0.0"))


def test_a_node_that_is_this_machine_itself(pair):
    pair.join(forced=f"HOME={pair.laptop.sandbox.home} axiowl relay-session --stdio")
    arrives_when_mended(pair, *waits_because(pair, "that node is this AxiOwl itself"))


def test_a_link_that_falls_silent_is_replaced(pair):
    pair.join().laptop.far_names()
    (frozen,) = pair.ssh.connections()
    frozen.suspend()
    sent = pair.laptop.send("me@front", body := unique())
    assert pair.laptop.final(sent)["accepted_by_provider"]
    assert pair.front.bodies().count(body) == 1
    assert not frozen.is_running()


def test_the_key_may_be_in_the_agent_of_the_latest_login(pair):
    sandbox = pair.laptop.sandbox
    socket = sandbox.runtime / "agent"
    sandbox.spawn([program("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL)
    wait_for(socket.exists, "ssh-agent to listen")
    assert sandbox.spawn([program("ssh-add"), "-q", pair.ssh.key], env={"SSH_AUTH_SOCK": socket}).wait() == 0
    pair.sshd.authorize(pair.ssh)
    pair.ssh.trust(pair.sshd)
    pair.ssh.add_node("front", pair.sshd, key=False)
    sandbox.run("discover", "remote", env={"SSH_AUTH_SOCK": os.devnull}, check=1)
    sandbox.run("discover", "remote", env={"SSH_AUTH_SOCK": socket})
    sandbox.run("service", "stop")
    assert pair.laptop.final(pair.laptop.send("me@front", "from a service with no agent"))["accepted_by_provider"]


def test_removing_a_node_ends_its_link_its_rows_and_its_mail(pair):
    laptop = pair.join().laptop
    busy = pair.front.session(unique(), busy=True)
    stored_there = laptop.send(f"{busy.title}@front", "x")
    laptop.wait_until_waiting(stored_there, "busy")
    view = laptop.sandbox.state / "registry" / "nodes.tsv"
    wait_for(lambda: "\nfront\t127.0.0.1\t" in view.read_text(), "the node in nodes.tsv")
    assert [node["node_id"] for node in laptop.json("list", "nodes")] == ["front"]
    with pair.link_down():
        laptop.wait_until_waiting(stored_there, "which is down")
        still_here = laptop.send("me@front", "y")
        laptop.run("registry", "remove-node", "front")
    assert (laptop.final(stored_there)["state"], laptop.final(still_here)["state"]) == ("unknown", "failed")
    assert laptop.far_names() == set()
    wait_for(lambda: "front" not in view.read_text() and not pair.ssh.connections(), "the node to be gone")
