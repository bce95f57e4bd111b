"""The answer to a request that cannot reach the SDK's server."""

import json
import re

# The line may be malformed, or only the two ends of a request. Inside a string, quotes are escaped.
_ID = re.compile(rb'[{,]\s*"id"\s*:\s*(0|-?[1-9]\d{0,30}|"[ !#-\[\]-~]{0,200}")')


def error_line(request: bytes, reason: str, code: int = -32603) -> bytes:
    """Nothing for a notification."""
    if not (found := _ID.search(request)):
        return b""
    error = json.dumps({"code": code, "message": reason}).encode()
    return b'{"jsonrpc": "2.0", "id": %s, "error": %s}\n' % (found[1], error)
