from tests.promises import surface


def test_nothing_that_was_offered_is_gone_and_nothing_is_offered_by_accident():
    pinned, current = set(surface.PINNED.read_text().splitlines()), surface.current()
    assert pinned - current == set(), "Programs rely on these."
    assert current - pinned == set(), "If these are to be kept for ever, run: python -m tests.promises.surface"
