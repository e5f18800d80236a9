import numpy as np
import pytest

from analyticsd.decode.base import AccessUnit, Stream
from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.ingest.sleep.checkers import CheckersByKind
from tests.ingest.sleep.test_sleeper import H264, pictures_of


@pytest.fixture
def join():
    """A camera falls asleep. Returns its decoder, the checkers, and whether they have kept it."""

    def one(displaced=False):
        [(data, _), *_], _ = pictures_of(H264)
        chain = DecoderPool([SoftwareDecoder]).open(Stream("h264"), print)
        [like] = chain.decode(AccessUnit(np.frombuffer(data, np.uint8), 0, True))
        chain.displaced, chain.numbered = displaced, 7
        return chain, *one.kinds.join("kind", chain, like)

    one.kinds = CheckersByKind()
    return one


def test_sixteen_cameras_share_each_decoder_and_all_come_back_as_they_wake(join):
    joined = [join() for _ in range(33)]
    kept = [chain for chain, _, is_kept in joined if is_kept]
    assert kept == [joined[index][0] for index in (0, 16, 32)]
    spares = [join.kinds.leave("kind") for _ in joined]
    assert [index for index, spare in enumerate(spares) if spare] == [0, 16, 32]
    assert set(filter(None, spares)) == set(kept) and {chain.numbered for chain in kept} == {7}
    assert join()[1] is not joined[0][1]


def test_a_decoder_that_stood_in_for_hardware_is_never_shared(join):
    assert join(displaced=True)[1:] == (None, False)
    _, checkers, _ = join()
    assert {join(displaced=True)[1:] for _ in range(40)} == {(checkers, False)}
    assert [bool(join.kinds.leave("kind")) for _ in range(41)] == [False] * 40 + [True]
