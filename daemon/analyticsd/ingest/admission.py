"""Lets cameras connect a few at a time.

Until it has a decoder and has shown whether it can sleep, a camera costs far more than later. A
thousand at once leave the batch loop no time, and so none ever falls asleep.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_AT_ONCE, _WITHIN = 32, 1.5  # cameras; seconds. NVDEC opens decoders no faster


class Admission:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        """One that fails makes room at once, so cameras that refuse hold up no other."""
        await self._turns.acquire()
        starting = asyncio.create_task(asyncio.sleep(_WITHIN))
        starting.add_done_callback(lambda _: self._turns.release())
        try:
            yield
        finally:
            starting.cancel()
