import json

from axiowl import Client
from tests.harness.waiting import wait_for


def test_unread_letters_come_once_oldest_first(shared, mailbox):
    name = mailbox()["display_name"]
    for body in "one", "two":
        shared.run("send", "--to", name, "--from", "me", "--body", body)
    assert [(each["from"], each["body"]) for each in shared.json("inbox", name)] == [("me", "one"), ("me", "two")]
    assert "No unread messages" in shared.run("inbox", name).stdout
    assert len(shared.json("inbox", name, "--all")) == 2
    assert shared.json("inbox", name, "--wait", "--timeout", "0.05", check=4) == []


def test_letters_that_could_not_be_printed_stay_unread(shared, mailbox):
    name = mailbox()["display_name"]
    shared.run("send", "--to", name, "--from", "me", "--stdin", input="x" * 500_000)
    reader = shared.popen("inbox", name)
    reader.stdout.close()
    assert reader.wait() == 1
    assert "Traceback" not in reader.stderr.read()
    assert len(shared.json("inbox", name, "--wait")) == 1


def test_readers_side_by_side_share_out_many_pages(shared, mailbox):
    name = mailbox()["display_name"]
    with Client(state_root=shared.state) as client:
        sent = [client.send(name, "x" * 900_000).message_id for _ in range(12)]
    readers = [shared.popen("inbox", name, "--json") for _ in range(3)]
    read = [letter["message_id"] for reader in readers for letter in json.loads(reader.communicate()[0])]
    assert sorted(read) == sorted(sent)


def test_each_letter_goes_to_one_of_the_readers_that_wait(shared, mailbox):
    address = mailbox()["address"]
    readers = [shared.popen("inbox", address, "--wait", "--json") for _ in range(3)]
    assert shared.json("inbox", address, "--wait", "--timeout", "0.3", check=4) == []
    read = []
    for number in range(3):
        shared.run("send", "--to", address, "--from", "me", "--body", number)
        [served] = wait_for(lambda: [each for each in readers if each.poll() is not None], "a reader to be served")
        readers.remove(served)
        read += [letter["body"] for letter in json.loads(served.stdout.read())]
    assert read == ["0", "1", "2"]


def test_a_body_cannot_drive_the_terminal(shared, mailbox):
    name = mailbox()["display_name"]
    shared.run("send", "--to", name, "--from", "me", "--body", "a\x1b]0;x\x07\rb\u202e")
    assert r"a\x1b]0;x\x07\rb\u202e" in shared.run("inbox", name).stdout
