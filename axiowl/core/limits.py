"""Stated limits, for clients and the service alike."""

BODY_BYTES = 1_000_000
NAME_CHARACTERS = 120
LABEL_CHARACTERS = 400  # whatever a sender types besides the body: addresses, run ids, keys
RECIPIENTS = 50
MCP_LINE_BYTES = 8 * 2**20  # JSON may spell one byte of a body as six
FRAME_BYTES = MCP_LINE_BYTES + 2**16
TOOL_RESULT_BYTES = 5_000  # hosts cut longer results, so more than this reaches a session as a message
WAIT_SECONDS = 120.0  # when --timeout is not given
