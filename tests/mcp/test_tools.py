import json

import anyio
import pytest
from mcp import Client, StdioServerParameters

from axiowl.providers.installer import TOOL_NAMES
from tests.harness.driver import unique
from tests.harness.mcp_lines import LineHost
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def shared():
    with Sandbox() as sandbox:
        yield sandbox


def official(sandbox, mode, *args):
    server = StdioServerParameters(command=str(sandbox.axiowl), args=["mcp-server", *args], env=sandbox.env)
    return Client(server, mode=mode)


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_client_can_use_every_tool(shared, mode):
    asker_name, helper_name = unique("asker"), unique("helper")

    async def main():
        async with (
            official(shared, mode, "--mailbox", asker_name) as asker,
            official(shared, mode, "--mailbox", helper_name) as helper,
        ):

            async def call(client, tool, **arguments):
                result = await client.call_tool(f"axiowl_{tool}", arguments)
                assert not result.is_error, result
                return result.structured_content

            async def answer():
                while not (letters := (await call(helper, "read_inbox"))["messages"]):  # noqa: ASYNC110
                    await anyio.sleep(0.01)
                reply = {"to": letters[0]["from_address"], "receiptForMessageId": letters[0]["message_id"]}
                assert (await call(helper, "send_message", body="4", **reply))["state"] == "accepted_by_axiowl"

            assert (asker.protocol_version == "2026-07-28") == (mode != "legacy")
            assert tuple(tool.name for tool in (await asker.list_tools()).tools) == TOOL_NAMES
            assert (await call(helper, "whoami"))["display_name"] == helper_name
            listed = await call(asker, "list_agents", filter=helper_name)
            assert [agent["display_name"] for agent in listed["agents"]] == [helper_name]
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(answer)
                receipt = await call(asker, "ask", to=helper_name, body="2+2?")
            assert receipt["reply"]["body"] == "4"
            assert (await call(asker, "get_receipt", messageId=receipt["message_id"]))["replied"]
            assert (await call(asker, "read_inbox"))["messages"] == []

    anyio.run(main)


def test_a_reply_after_the_timeout_is_delivered_normally(shared):
    host = LineHost(shared, "--mailbox", name := unique())
    asked = host.call("axiowl_ask", to="me", body="?", timeoutSeconds=0.05)["structuredContent"]
    assert (asked["replied"], "do not ask again" in asked["note"]) == (False, True)
    shared.run("send", "--to", name, "--from", "me", "--body", "late", "--reply-to", asked["message_id"])
    assert [each["body"] for each in host.call("axiowl_read_inbox")["structuredContent"]["messages"]] == ["late"]


def test_a_cancelled_ask_does_not_swallow_the_reply(shared):
    helper = shared.json("registry", "add-agent", "--name", unique(), "--provider", "mailbox")["address"]
    host = LineHost(shared, "--mailbox", name := unique())
    request_id = host.start("tools/call", {"name": "axiowl_ask", "arguments": {"to": helper, "body": "?"}})
    (question,) = shared.json("inbox", helper, "--wait")
    host.write({"method": "notifications/cancelled", "params": {"requestId": request_id}})
    host.call("axiowl_whoami")
    shared.run("send", "--to", name, "--from", helper, "--body", "yes", "--reply-to", question["message_id"])
    assert [letter["body"] for letter in shared.json("inbox", name)] == ["yes"]


def test_with_no_identity_a_call_fails_loudly_and_no_argument_helps(shared):
    result = LineHost(shared).call("axiowl_send_message", to="me", body="x", **{"from": "me", "sender": "me"})
    assert result["isError"]
    assert "--mailbox NAME" in result["structuredContent"]["error"]


def test_the_call_is_logged_with_its_sender(shared):
    host = LineHost(shared, "--mailbox", name := unique(), client="some-editor")
    receipt = host.call("axiowl_send_message", to="me", body="né", runId="r", **{"from": "me"})["structuredContent"]
    wanted = {"event_type": "mcp_inbound_send_receipt", "message_id": receipt["message_id"]}
    (event,) = wait_for(lambda: shared.records("events", **wanted), "the event")
    assert (event["sender_name"], event["host_kind"], event["body_bytes"], event["run_id"]) == (
        name,
        "some-editor",
        3,
        "r",
    )
    assert event["receipt_boundary"] == "mcp_tool_call_reached_axiowl_and_cli_returned_to_host"


def test_a_list_makes_separate_messages_and_an_empty_one_is_no_broadcast(shared):
    host = LineHost(shared, "--mailbox", name := unique())
    result = host.call("axiowl_send_message", to=["me", name], body="x")["structuredContent"]
    assert [(each["to"], each["run_id"]) for each in result["receipts"]] == [
        (to, result["run_id"]) for to in ("me", name)
    ]
    assert "target is required" in host.call("axiowl_send_message", to=[], body="x")["structuredContent"]["error"]


def test_bad_calls_get_answers_and_the_session_goes_on(shared):
    host = LineHost(shared, "--mailbox", unique())
    assert "body" in host.call("axiowl_send_message", to="me", body=7)["content"][0]["text"]
    assert host.call("axiowl_nothing")["isError"]
    assert "1,000,000" in host.call("axiowl_send_message", to="me", body="x" * 1_000_001)["content"][0]["text"]
    huge = {"name": "axiowl_send_message", "arguments": {"to": "me", "body": '"id":9' * 2_000_000}}
    assert "over the limit" in host.request("tools/call", huge)["error"]["message"]
    assert not host.call("axiowl_send_message", to="me", body="\x01" * 1_000_000)["isError"]
    host.close()
    assert host.process.returncode == 0


def test_what_the_protocol_forbids_gets_its_error(shared):
    process = shared.popen("mcp-server", "--mailbox", unique())

    def error(method, version=None):
        meta = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
        request = {"jsonrpc": "2.0", "id": "x", "method": method, "params": {"_meta": meta} if version else {}}
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline()).get("error")

    assert "before initialization" in error("tools/list")["message"]
    assert "2026-07-28" in error("tools/list", "2099-01-01")["data"]["supported"]
    assert error("no/such/method", "2026-07-28")["code"] == -32601
    assert error("tools/call", "2026-07-28")["code"] == -32602
    assert error("tools/list", "2026-07-28") is None


def test_sends_that_do_not_wait_for_their_receipts_keep_their_order(shared):
    host, bodies = LineHost(shared, "--mailbox", name := unique()), [str(number) for number in range(100)]
    for body in bodies:
        host.start("tools/call", {"name": "axiowl_send_message", "arguments": {"to": name, "body": body}})
    assert [host.read()["result"]["isError"] for _ in bodies] == [False] * len(bodies)
    assert [letter["body"] for letter in shared.json("inbox", name)] == bodies


def test_the_tools_fit_in_every_agents_context(shared):
    tools = LineHost(shared).request("tools/list", {})["result"]["tools"]
    shown = json.dumps([{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools])
    assert len(shown) < 800 * 3  # JSON runs at about four characters a token
    assert "handoff receipt only" in tools[0]["description"]
