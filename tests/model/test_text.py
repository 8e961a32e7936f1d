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


PROSE = "We make lanterns and sell them to harbours around the world. " * 100


@pytest.mark.parametrize(
    "text",
    [
        "The Company’s café",
        "“Tea” is £5 – or €6",
        "Die Größe überrascht Müller.",
        "Où êtes-vous ?",
        f"{PROSE}It’s so. {PROSE}",
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_windows_1252_is_not_taken_for_chinese(text):
    assert decode_text(text.encode("cp1252")) == text


def test_a_wide_table_with_little_chinese_is_not_taken_for_windows_1252():
    text = "TOTAL_OPERATE_INCOME,NET_PROFIT," * 300 + "\n" + ("灯笼股份,年报," + "1234.5," * 600 + "\n") * 5
    assert decode_text(text.encode("gb18030")) == text
