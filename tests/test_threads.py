import sys
import threading

import pytest

from analyticsd.threads import start_thread, tune_for_batches, yielding


def test_the_switch_interval_is_short_until_the_last_yielding_thread_has_finished():
    def start():
        began, may_end = threading.Event(), threading.Event()
        done = start_thread("test", lambda: yielding(lambda: began.set() or may_end.wait(30)))
        assert began.wait(30)
        return may_end, done

    tune_for_batches()
    intervals = []
    for may_end, done in [start(), start()]:
        may_end.set()
        done.result(30)
        intervals.append(sys.getswitchinterval())
    assert intervals == pytest.approx([0.0002, 0.001], rel=0.01)
