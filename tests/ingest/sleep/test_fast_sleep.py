import time

from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.ingest.connection import Sleep
from analyticsd.ingest.semaphore import Waiter
from analyticsd.ingest.sleep import checkers, fast_sleep, onset
from tests.ingest.test_fast_path import connected
from tests.support import clips
from tests.support.loading import device_for


def test_a_long_wait_for_a_shared_decoder_does_not_wake_a_camera(rig, toy_models, tmp_path):
    def is_check():
        if check := take().check:
            check.answer(False)
        return bool(check)

    fast_sleep.compile_ahead()
    pool, device = DecoderPool([SoftwareDecoder]), device_for(toy_models, "cpu")
    rig.play(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 20), "a")
    sleep = Sleep(pool, lambda _: True, lambda _: 0)
    with connected(rig.url("a"), device, sleep, timeout=5) as (_, take):
        assert any(is_check() for _ in range(600))
        [table] = [shared.table for kind, shared in onset._CHECKERS._kinds.items() if pool in kind]
        index = checkers._take(table, Waiter.new())
        time.sleep(3.2)
        checkers._put_back(table, index)
        assert all(is_check() for _ in range(4))
