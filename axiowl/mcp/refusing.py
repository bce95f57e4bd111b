"""The shim's own answer to a request that cannot reach the MCP host."""

import json
import re

# The line may be only the two ends of a request, so it cannot be parsed. Inside a string, quotes are escaped.
_ID = re.compile(rb'[{,]\s*"id"\s*:\s*(-?\d{1,30}|"[^"\\\x00-\x1f]{0,200}")')


def error_line(request: bytes, reason: str) -> bytes:
    """Nothing for a notification."""
    if not (found := _ID.search(request)):
        return b""
    error = json.dumps({"code": -32603, "message": reason}).encode()
    return b'{"jsonrpc": "2.0", "id": %s, "error": %s}\n' % (found[1], error)
