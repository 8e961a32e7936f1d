import random

import pytest

from surefoot import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_text_of_symbols_is_never_taken_for_chinese(encoding):
    pick = random.Random(1)
    texts = ["£5 ± 2°", "½ × ¼", "a→b ✓✓"]
    texts += ["".join(pick.choices("£±°½×§→✓Ω≈éß€—µ²价格 a1\n", k=pick.randint(1, 12))) for _ in range(200)]
    assert [decode_text(text.encode(encoding)) for text in texts] == texts


# The second is valid GB18030, but only as noise.
@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\xff\x00", b"\x01\x81\x40\x02\x03"])
def test_bytes_that_are_no_text_are_refused(data):
    with pytest.raises(ValueError, match="not text in UTF-8"):
        decode_text(data)
