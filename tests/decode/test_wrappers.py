import av

from analyticsd.decode import wrappers


def test_a_struct_that_is_not_as_expected_turns_the_compiled_paths_off(monkeypatch):
    assert len(wrappers.find_places()) == 4
    monkeypatch.setattr(av, "VideoFrame", lambda *_, usual=av.VideoFrame: usual(16, 16))
    assert wrappers.find_places() == {}


def test_an_address_that_is_not_mapped_is_no_crash():
    assert [wrappers._read(at, 8) for at in (0, 1 << 62, 1 << 64)] == [b""] * 3
