import threading
from collections import Counter

from analyticsd.ingest.batcher import DEPTH, Batcher, FrameQueue
from tests.support.loading import state_of


def test_a_burst_is_absorbed_and_beyond_it_the_oldest_frames_go():
    state, batcher = state_of("a"), Batcher()
    queue = FrameQueue(state)
    for number in range(DEPTH + 2):
        batcher.put(queue, number)
    assert [batcher.take(32).frames for _ in range(DEPTH)] == [[n + 2] for n in range(DEPTH)]
    assert state.dropped == 2


def test_under_overload_a_fast_camera_gets_no_more_turns_than_a_slow_one():
    batcher, queues, taken = Batcher(), [FrameQueue(state_of("a")) for _ in range(3)], Counter()
    for _ in range(300):
        for camera in (0, 0, 0, 0, 1, 2):
            batcher.put(queues[camera], camera)
        taken.update(batcher.take(2).frames)
    assert taken == {0: 200, 1: 200, 2: 200}


def test_a_replaced_connection_feeds_nothing():
    state, batcher = state_of("a"), Batcher()
    old, new = FrameQueue(state), FrameQueue(state)
    batcher.put(old, "waiting")
    old.close()
    batcher.put(old, "late")
    batcher.put(new, "fresh")
    assert (batcher.take(32).frames, state.dropped) == (["fresh"], 1)


def test_the_batch_loop_never_sleeps_through_a_frame():
    batcher, queue, turn = Batcher(), FrameQueue(state_of("a")), threading.Semaphore()

    def camera():
        for number in range(2000):
            turn.acquire()
            batcher.put(queue, number)

    threading.Thread(target=camera, daemon=True).start()
    for number in range(2000):
        assert batcher.take(1).frames == [number]
        turn.release()


def test_a_lasting_crowd_gives_its_newest_frames_and_a_passing_one_gives_all(monkeypatch):
    states, batcher = [state_of("a") for _ in range(3)], Batcher()
    for queue in map(FrameQueue, states):
        for number in range(3):
            batcher.put(queue, number)
    monkeypatch.setattr("analyticsd.ingest.batcher._CROWDED_FOR", 60)
    assert batcher.take(2).frames == [0, 0]
    monkeypatch.setattr("analyticsd.ingest.batcher._CROWDED_FOR", 0)
    assert batcher.take(2).frames == [2, 2]
    assert [state.dropped for state in states] == [1, 0, 2] and batcher.dropped == 3


def test_a_large_batch_leaves_out_the_cameras_of_the_last_unless_they_are_catching_up():
    batcher, queues = Batcher(), [FrameQueue(state_of("a")) for _ in range(20)]
    queues[1].paced = True
    for camera in (0, 0, 1, 1):
        batcher.put(queues[camera], camera)
    assert batcher.take(32).frames == [0, 1]
    for camera in range(2, 20):
        batcher.put(queues[camera], camera)
    assert [batcher.take(32).frames for _ in range(2)] == [list(range(1, 20)), [0]]
