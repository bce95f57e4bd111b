"""The tables of messages. A body has a row of its own, so that progress never rewrites it."""

import msgspec
from msgspec.structs import astuple

from axiowl.core.agents import MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import Message
from axiowl.store.database import Reader, Statement, store_error

_FIELDS = Message.__struct_fields__
_PROGRESS = _FIELDS.index("state")
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM messages"
# REPLACE, because a refused send that is repeated under its id may be accepted.
_INSERT = f"REPLACE INTO messages ({', '.join(_FIELDS)}) VALUES ({', '.join('?' * len(_FIELDS))})"
_SAVE_PROGRESS = f"UPDATE messages SET {', '.join(f'{name} = ?' for name in _FIELDS[_PROGRESS:])} WHERE message_id = ?"
_SHORTEST_PREFIX = 4


def select(reader: Reader, clause: str, *values: object) -> list[Message]:
    try:
        return msgspec.convert(reader.rows(f"{_SELECT} {clause}", *values), list[Message], strict=False)
    except msgspec.ValidationError as error:
        raise store_error(reader.path, error) from None


def by_id(reader: Reader, message_id: str) -> Message | None:
    return next(iter(select(reader, "WHERE message_id = ?", message_id)), None)


def was_accepted(reader: Reader, message_id: str) -> bool:
    return bool(reader.rows("SELECT 1 FROM messages WHERE message_id = ? AND state != 'rejected'", message_id))


def by_key(reader: Reader, sender_id: str, key: str) -> Message | None:
    clause = "WHERE sender_id = ? AND idempotency_key = ? AND idempotency_key != ''"
    return next(iter(select(reader, clause, sender_id, key)), None)


def full_id(reader: Reader, typed: str) -> str | None:
    """The one id that starts like this."""
    start = typed.strip().lower()
    sql = "SELECT message_id FROM messages WHERE message_id >= ? AND message_id < ? ORDER BY 1 LIMIT 4"
    ids = [row[0] for row in reader.rows(sql, start, start + "\uffff")] if len(start) >= _SHORTEST_PREFIX else []
    if len(ids) > 1:
        raise AxiOwlError(f"several message ids start with {typed!r}, such as {', '.join(ids)}; give more of it")
    return ids[0] if ids else None


def no_such_message(typed: str) -> AxiOwlError:
    return AxiOwlError(f"no message has the id {typed[:80]!r}; `axiowl log` lists the ones that are kept")


def body_of(reader: Reader, message: Message) -> str:
    rows = reader.rows("SELECT body FROM bodies WHERE seq = ?", message.seq)
    return str(rows[0][0]) if rows else ""


def last_seq(reader: Reader) -> int:
    return int(reader.rows("SELECT coalesce(max(seq), 0) FROM messages")[0][0])


def insert(message: Message, body: str | None) -> list[Statement]:
    statements: list[Statement] = [(_INSERT, astuple(message))]
    if body is not None:
        statements.append(("REPLACE INTO bodies VALUES (?, ?)", (message.seq, body)))
    return statements


def save_progress(message: Message) -> Statement:
    return _SAVE_PROGRESS, (*astuple(message)[_PROGRESS:], message.message_id)


def save_reply(message_id: str, reply_id: str) -> Statement:
    return "UPDATE messages SET reply_id = ? WHERE message_id = ? AND reply_id = ''", (reply_id, message_id)


def mark_read(message_id: str, read_key: str = "") -> Statement:
    return "UPDATE messages SET unread = 0, read_key = ? WHERE message_id = ? AND unread", (read_key, message_id)


def chain_of(reader: Reader, agent_id: str) -> Chain:
    """A mailbox's newest letter tells its chain, which spares each delivery to it a row."""
    rows = reader.rows("SELECT hops, delivered_at, as_of_seq FROM chains WHERE agent_id = ?", agent_id)
    hops, delivered_at, as_of_seq = rows[0] if rows else (*Chain(), 0)
    newest = "WHERE target_id = ? AND seq > ? AND state != 'rejected' ORDER BY seq DESC LIMIT 1"
    for letter in select(reader, newest, agent_id, as_of_seq):
        if letter.provider == MAILBOX:
            return Chain(letter.hops, letter.created_at)
    return Chain(hops, delivered_at)


def save_chain(agent_id: str, chain: Chain, as_of_seq: int) -> Statement:
    return "REPLACE INTO chains VALUES (?, ?, ?, ?)", (agent_id, *chain, as_of_seq)
