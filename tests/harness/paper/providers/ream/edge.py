"""Paper with a window: attempts overlap, as they do on a link to another machine."""

import itertools
from collections import defaultdict

import anyio

from axiowl.providers.paper.edge import PaperEdge

DROP_EVERY = 50


class ReamEdge(PaperEdge):
    name = "ream"

    def __init__(self, host):
        super().__init__(host)
        self._links = defaultdict(anyio.Lock)
        self._drops = defaultdict(int)
        self._count = itertools.count(1)

    async def deliver(self, attempt):
        session_id = attempt.message.session_id
        drops = self._drops[session_id]
        async with self._links[session_id]:
            if drops != self._drops[session_id]:
                attempt.defer("the link dropped", retry_in=0)
            elif next(self._count) % DROP_EVERY == 0:
                self._drops[session_id] += 1
                attempt.defer("the link dropped", retry_in=0)
            else:
                await super().deliver(attempt)


EDGE = ReamEdge
