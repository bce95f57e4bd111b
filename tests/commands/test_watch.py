import anyio
import pytest
from textual.widgets import Static, TabbedContent

from axiowl import Client
from axiowl.system.paths import Layout
from axiowl.watch.app import Watch, _News
from tests.harness.paper import Paper


@pytest.fixture
def state(sandbox):
    sandbox.run("service", "start")
    return sandbox.state


def drive(state, script, size=(80, 24)):
    async def main():
        app = Watch(Layout(str(state)))
        async with app.run_test(size=size) as pilot:

            async def until(condition):
                with anyio.fail_after(60):
                    while not condition():
                        await pilot.pause(0.02)

            await script(app, pilot, until)

    anyio.run(main)


def rows(app, table):
    table = app.query_one(f"#{table}")
    return [" ".join(map(str, table.get_row_at(index))) for index in range(table.row_count)]


def text(app, widget):
    return str(app.query_one(f"#{widget}", Static).content)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
def test_a_message_climbs_and_is_answered_from_the_inbox(state, size):
    async def script(app, pilot, until):
        await until(lambda: rows(app, "agents"))
        with Client("[b]Bot", state_root=state) as bot:
            question = bot.send("me", "[red]Ship it?\x1b[2J").message_id
            await until(lambda: any("●●·· at provider [b]Bot → me" in row for row in rows(app, "messages")))
            await until(lambda: "it is in the mailbox me, unread" in text(app, "trace-verdict"))
            await pilot.press("i")
            await until(lambda: r"[red]Ship it?\x1b[2J" in text(app, "letter"))
            await until(lambda: not rows(app, "letters")[0].startswith("●"))
            await pilot.press("enter", *"quick", "enter")
            await until(lambda: any("●●·● replied" in row for row in rows(app, "messages")))
            assert [(letter.body, letter.reply_to) for letter in bot.inbox()] == [("quick", question)]

    drive(state, script, size)


def test_waiting_mail_is_shown_cancelled_and_released(sandbox):
    paper = Paper(sandbox)
    paper.session("Guarded"), paper.session("Busy", busy=True)
    free = paper.session("Free", permissions="unrestricted")
    paper.wait_until_waiting(paper.send("Free", "held", sender="Guarded"), "release")
    waiting = paper.send("Busy", "waits")

    async def script(app, pilot, until):
        await until(lambda: "● Busy 1 paper" in rows(app, "agents") and "waiting" in rows(app, "messages")[0])
        await pilot.press("c")
        await until(lambda: "failed" in rows(app, "messages")[0])
        await pilot.press("down")
        await until(lambda: "axiowl release" in text(app, "trace-verdict"))
        await pilot.press("r")
        await until(lambda: "in conversation" in rows(app, "messages")[1])

    drive(sandbox.state, script)
    assert "cancelled" in paper.receipt(waiting)["error"]
    assert free.bodies() == ["held"]


def test_news_may_come_while_it_quits(sandbox):
    sandbox.run("send", "--to", "me", "--from", "me", "--body", "hello")

    class LastToGo(Static):
        async def on_unmount(self):
            while self.app.query(TabbedContent):  # noqa: ASYNC110 (their removal has no event)
                await anyio.sleep(0.01)
            was_posted.append(self.app.post_message(_News(self.app._picture)))

    async def script(app, _, until):
        await until(lambda: rows(app, "letters"))
        await app.mount(LastToGo())

    was_posted = []
    drive(sandbox.state, script)  # raises what the app raised
    assert was_posted == [True]


def test_it_needs_a_terminal(sandbox):
    assert "log --follow" in sandbox.run("watch", check=2).stderr
