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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("für", "cp1252"),
        ("it’s", "cp1252"),
        ("São Paulo", "cp1252"),
        ("name,city\nAnn,北京\nBob,York\nCy,Leeds\n", "gbk"),
    ],
)
def test_a_word_or_two_outside_ascii_is_read_in_its_own_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        ("大阪の工場でサーバーを増やしました。", "cp932", "Shift_JIS"),
        ("회사는 올해 매출이 크게 증가하였으며 새로운 공장을 건설하였습니다.", "euc_kr", "EUC-KR"),
        ("Spółka zwiększyła sprzedaż w łódzkim oddziale.", "cp1250", "Windows-1250"),
    ],
)
def test_text_in_another_encoding_is_refused_by_its_name(text, encoding, name):
    with pytest.raises(ValueError, match=f"{name}.*Save it as UTF-8"):
        decode_text(text.encode(encoding))
