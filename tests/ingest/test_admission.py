import asyncio

from analyticsd.ingest import admission
from analyticsd.ingest.admission import Admission


def connected_after(waits, cameras, lasting, failing=0):
    """How many of these cameras have connected after each wait. The first may be `failing`."""

    async def connect(number):
        async with turns.connection(number < failing):
            begun.append(1)
            await asyncio.sleep(lasting)

    async def run():
        tasks = [asyncio.create_task(connect(number)) for number in range(cameras)]
        counts = [await asyncio.sleep(wait) or len(begun) for wait in waits]
        for task in tasks:
            task.cancel()
        return counts

    turns, begun = Admission(), []
    return asyncio.run(run())


def test_a_crowd_of_cameras_connects_in_groups(monkeypatch):
    monkeypatch.setattr(admission, "_WITHIN", 0.4)
    assert connected_after([0, 0.6, 1], 80, lasting=60) == [32, 64, 80]


def test_cameras_that_refuse_hold_up_no_other(monkeypatch):
    monkeypatch.setattr(admission, "_WITHIN", 60)
    assert connected_after([0.1] * 10, 200, lasting=0)[-1] == 200


def test_nor_do_cameras_that_have_been_silent(monkeypatch):
    monkeypatch.setattr(admission, "_WITHIN", 60)
    assert connected_after([0], 505, lasting=60, failing=500) == [32 + 5]
