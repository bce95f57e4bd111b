"""A bound on what input costs to parse: a few megabytes of empty arrays would take hundreds."""

import msgpack

JSON_VALUES = 100_000
FRAME_VALUES = 1_000_000
_ARRAYS = {*range(0x90, 0xA0), 0xDC, 0xDD}
_MAPS = {*range(0x80, 0x90), 0xDE, 0xDF}


def json_has_too_many(text: bytes) -> bool:
    if len(text) <= JSON_VALUES:
        return False
    pieces = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * JSON_VALUES)
    outside_strings = b"".join(pieces[::2])
    return sum(map(outside_strings.count, (b",", b"[", b"{"))) > JSON_VALUES


def msgpack_has_too_many(frame: bytes) -> bool:
    if len(frame) <= FRAME_VALUES:
        return False
    reader = msgpack.Unpacker()
    reader.feed(frame)
    read, announced = 0, 1
    try:
        while read < announced <= FRAME_VALUES:
            marker, read = frame[reader.tell()], read + 1
            if marker in _ARRAYS:
                announced += reader.read_array_header()
            elif marker in _MAPS:
                announced += 2 * reader.read_map_header()
            else:
                reader.skip()
    except (msgpack.UnpackException, ValueError, IndexError):
        return False  # malformed, which its parser will say
    return announced > FRAME_VALUES
