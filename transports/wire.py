"""The frame that every connection carries: `[kind, id, op, payload]`, as msgpack or as JSON.

A CALL is answered by any number of ITEMs and then one DONE or ERROR with the same id. An ERROR has its
code in place of `op` and its text as the payload. A TELL has no answer. Either side may call.
"""

CALL, ITEM, DONE, ERROR, CANCEL, TELL = range(6)
