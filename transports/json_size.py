"""A bound on what JSON costs to parse: a few megabytes of empty arrays would take hundreds."""

JSON_VALUES = 100_000


def has_too_many_values(text: bytes) -> bool:
    if len(text) <= JSON_VALUES:
        return False
    pieces = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * JSON_VALUES)
    outside_strings = b"".join(pieces[::2])
    return sum(map(outside_strings.count, (b",", b"[", b"{"))) > JSON_VALUES
