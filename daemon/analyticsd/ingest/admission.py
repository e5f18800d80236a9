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
        self._turns = {failing: asyncio.Semaphore(_AT_ONCE) for failing in (False, True)}

    @asynccontextmanager
    async def connection(self, failing: bool) -> AsyncIterator[None]:
        """Cameras whose last attempt gave no frame queue apart, so that they hold up no other. An
        attempt that fails makes room at once."""
        await (turns := self._turns[failing]).acquire()
        starting = asyncio.create_task(asyncio.sleep(_WITHIN))
        starting.add_done_callback(lambda _: turns.release())
        try:
            yield
        finally:
            starting.cancel()
