"""One provider with AxiOwl installed and two sessions, and the steps that conformance tests are made of."""

from tests.harness.driver import Driver, Session, unique
from tests.harness.waiting import wait_for


class World:
    def __init__(self, driver: Driver):
        self.driver, self.sandbox, self.model = driver, driver.sandbox, driver.model
        driver.prepare()
        driver.install()
        self.first, self.second = driver.start("Conformance one"), driver.start("Conformance two")
        self._closed: set[Session] = set()
        self._mail: list[dict] = []

    def open(self, session: Session) -> Session:
        """The session, open and idle, however the last test left it."""
        if session in self._closed:
            session.reopen()
            self._closed.remove(session)
        else:
            session.wait_idle()
        return session

    def close(self, session: Session) -> Session:
        if session not in self._closed:
            session.wait_idle()
            session.close()
            self._closed.add(session)
        self.wait_row(session.id, live=False)
        return session

    def wait_row(self, session_id: str, **expected) -> dict:
        """The session's one row in `list agents`, once discovery has given it these values."""

        def rows():
            return self.sandbox.json("list", "agents", "--all")

        def matching():
            self.sandbox.run("discover", self.driver.provider)
            own = [row for row in rows() if row["provider_session_id"] == session_id]
            assert len(own) <= 1, own
            return own[0] if own and expected.items() <= own[0].items() else None

        return wait_for(matching, f"a row for {session_id} with {expected}", explain=rows)

    def send(self, target: str, body: str, *options: str) -> str:
        """Send from the mailbox `me`, and return the message's id."""
        receipt = self.sandbox.json("send", "--from", "me", "--to", target, "--stdin", *options, input=body)
        assert receipt["accepted_by_axiowl"], receipt
        return receipt["message_id"]

    def wait_handled(self, message_id: str) -> dict:
        """The receipt, once the edge has handed the message over or said why it waits."""

        def handled():
            receipt = self.sandbox.receipt(message_id)
            return receipt if receipt["state"] != "accepted_by_axiowl" or receipt["waiting_for"] else None

        return wait_for(handled, "the edge to act", explain=lambda: self.sandbox.receipt(message_id))

    def arrives(self, session: Session, mark: str, message_id: str) -> str:
        """Check that the marked message came once, to this session alone, with proof. Returns its text."""
        if not self.driver.wakes_idle and session not in self._closed and not session.seen(mark):
            self.wait_handled(message_id)
            session.prompt(unique("nudge"))

        def explain():
            return f"{self.sandbox.receipt(message_id)}\n{session.describe()}"

        text = self.model.wait_seen(mark, session.id, explain=explain).text
        if self.driver.proves_delivery:
            self.sandbox.wait_receipt(
                message_id, state="accepted_by_provider", accepted_by_provider=True, seen_in_conversation=True
            )
        else:
            assert self.wait_handled(message_id)["state"] != "failed"
        assert [piece.session_id for piece in self.model.find(mark)] == [session.id]
        return text

    def wait_mail(self, body: str) -> dict:
        """The one message to `me` with this body."""

        def delivered():
            self._mail += self.sandbox.json("inbox", "me")
            return [message for message in self._mail if message["body"] == body]

        [message] = wait_for(delivered, f"{body!r} in the inbox", explain=self.model.describe)
        return message

    def wait_reply(self, message_id: str, body: str) -> None:
        self.wait_mail(body)
        self.sandbox.wait_receipt(message_id, replied=True)
