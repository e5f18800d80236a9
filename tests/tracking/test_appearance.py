import numpy as np
import pytest

from tests.support.playback import Playback, body, compiled_only, person

RED, BLUE, GREEN = np.eye(3)


class Dressed(Playback):
    """An embedding is `left` or `right`, by the half of the picture that its crop is in."""

    def __init__(self, fps=30):
        super().__init__(fps, classifiers=[], dimensions=3)
        self.left, self.right = RED, BLUE

    def _classify(self, _number, _frames, crops):
        self.crops += len(crops.boxes)
        return np.where(crops.boxes[:, :1] < 450, self.left, self.right)


def meet(playback, **after):
    """Two people walk towards each other, are hidden for 2 s, and come out where the other was."""
    playback.walk(100, 300, 1, lambda x: [*person(x), *person(1000 - x, score=0.8)])
    playback.hold([], 2)
    vars(playback).update(after)
    objects = playback.walk(300, 100, 1, lambda x: [*person(x), *person(1000 - x, score=0.8)])
    return [found.track for found in objects]


def test_looks_decide_who_comes_out_where():
    assert meet(Dressed()) == [1, 2]
    assert meet(Dressed(), left=BLUE, right=RED) == [2, 1]


@pytest.mark.parametrize("looks", [RED, np.zeros(3), np.full(3, np.nan), np.full(3, np.inf)])
def test_motion_decides_where_embeddings_say_nothing(looks):
    playback = Dressed()
    playback.left = playback.right = looks
    assert meet(playback) == [2, 1]


def test_a_newcomer_in_other_clothes_does_not_get_a_hidden_track():
    playback = Dressed()
    playback.walk(100, 300, 1)
    playback.hold([], 2)
    playback.right = GREEN
    assert playback.walk(700, 900, 1)[0].track == 2


def test_a_change_of_light_breaks_no_track_in_view():
    playback = Dressed()
    playback.hold(person(200), 1)
    playback.left = GREEN
    playback.hold(person(200), 1)
    assert playback.ids() == {1}


@pytest.mark.parametrize(
    ("first", "then"), [((540, 810, 830), (470, 690, 1200)), ((492, 984, 734), (568, 846, 869))]
)
def test_someone_who_comes_in_head_first_below_the_camera_keeps_one_track(first, then):
    playback = Dressed()
    playback.hold([[*first, 1080, 0.9, 0]], 0.3)
    playback.right = GREEN
    playback.hold([[*then, 1080, 0.9, 0]], 0.3)
    assert playback.ids() == {1}


@pytest.mark.parametrize("fps", [10, 30])
def test_someone_alone_costs_a_few_crops_a_second_and_a_poster_none(fps):
    playback = Dressed(fps)
    playback.walk(100, 400, 3, lambda x: [*person(x), body(900, score=0.5)])
    assert 6 <= playback.crops <= 12


@pytest.mark.parametrize("ending", ["lost", "camera"])
def test_an_embedding_is_never_published_and_ends_with_its_track(ending):
    playback = Dressed()
    playback.left = np.array([0.123456, 0.5, 0.5])
    playback.hold(person(200), 1)
    assert playback.scene.tables.pool.embeddings.any()
    playback.hold([], 4) if ending == "lost" else playback.end("camera")
    assert not playback.scene.tables.pool.embeddings.any()
    plain = Playback(classifiers=[])
    plain.hold(person(200), 1)
    assert playback.frames()[29].objects == plain.frames()[29].objects


@compiled_only
def test_a_crowd_has_a_limit_of_crops_a_frame_and_everyone_gets_a_turn():
    playback = Dressed()
    crowd = [body(20 + x * 40, 100 + y * 100, height=60) for x in range(20) for y in range(8)]
    playback.hold(crowd, 4 / 30)
    assert playback.crops == 64
    playback.hold(crowd, 2 / 30)
    assert np.count_nonzero(playback.scene.tables.pool.embeddings.any(axis=1)) == len(crowd)
