"""The delivery actor: every accepted message, until it is settled."""
