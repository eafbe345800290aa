"""Drops connections that have no request under way, before they use up the file descriptors.

uvicorn times out only the pause after an answer. Any byte stops that clock, and closing waits for the client to read.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import NoReturn

# Each connection with a value that every request changes, since a request may come and go between two looks.
type Idlers = Mapping[asyncio.WriteTransport, object]

MOST_IDLERS = 100
_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 1  # A crowd of clients may all connect before the first of them sends.


async def drop_idlers(find: Callable[[], Idlers], patience: float) -> NoReturn:
    """Drop each after `patience` seconds. Of too many the oldest go, so that they cannot shut a newcomer out."""
    known: dict[asyncio.WriteTransport, tuple[object, float]] = {}
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        now, before, known = time.monotonic(), known, {}
        for transport, mark in find().items():
            state = mark, transport.get_write_buffer_size()  # Reading a long answer is not idling.
            old_state, since = before.get(transport, (None, now))
            known[transport] = state, since if state == old_state else now
        for rank, (transport, (_, since)) in enumerate(sorted(known.items(), key=lambda item: -item[1][1])):
            if now - since >= (patience if rank < MOST_IDLERS else min(patience, _GRACE_SECONDS)):
                transport.abort()
