"""The JSON that is written directly is what the objects would have been encoded to."""

import msgspec
import numpy as np

from analyticsd.config.schema import Zone
from tests.scene.stage import NO, YES, Stage, person

ZONE = Zone(name='100% "left"\n', points=((0, 0), (0.5, 0), (0.5, 1), (0, 1)))


def encoded(play, **settings):
    stages = [Stage(as_json=as_json, **settings) for as_json in (False, True)]
    for stage in stages:
        play(stage)
    plain, direct = ([msgspec.json.encode(f.objects) for f in s.frames()] for s in stages)
    assert direct == plain
    return plain


def test_it_follows_a_tracks_zones_and_attributes():
    def play(stage):
        stage.show([])
        stage.walk(700, 300, 3)
        stage.answer = YES
        stage.walk(300, 700, 4)
        stage.answer = NO
        stage.camera = msgspec.structs.replace(stage.camera, attributes=())
        stage.show(person(700))

    frames = encoded(play, zones=(ZONE,))
    assert frames[0] == b"[]" and b"zones" in frames[90] and b"zones" not in frames[-2]
    assert b'"yes"' in frames[-2] and b"attributes" not in frames[-1]


def test_any_numbers_and_labels():
    def play(stage):
        random, stage.size = np.random.default_rng(0), (8192, 8192)
        for _ in range(100):
            corners = random.uniform(0, 1, (20, 2)) ** 6 * 7000
            sizes, scores = random.uniform(1, 1000, (20, 2)), random.uniform(0.3, 1, 20)
            labels = random.integers(0, 3, 20)
            stage.show(np.column_stack([corners, corners + sizes, scores, labels]).tolist())

    frames = encoded(play, labels=("person", "head", '%b "é"'))
    assert '%b \\"é'.encode() in frames[-1]
