"""Bytes to text, for files that people save."""

import math
import re

import charset_normalizer

# Unrestricted, the detector takes some Chinese files for Cyrillic. GB2312 is the part of GB18030 in everyday use.
_READ = ["utf_8", "gb18030", "gb2312", "utf_16", "cp1252"]
# These are tried only so that they are refused, since their bytes often decode as one of the above too.
_REFUSED = {"cp932": "Shift_JIS", "cp949": "EUC-KR", "big5": "Big5", "cp1250": "Windows-1250", "cp1251": "Windows-1251"}
# Differences in the detector's score that count as none, and as plain.
_TIE, _PLAIN = 0.005, 0.1


def decode_text(data: bytes) -> str:
    """Decode bytes as UTF-8, UTF-16, GB18030 or Windows-1252. Raise ValueError if they are none, or could be two."""
    # The default sample of 2.5 kB can miss every Chinese word in a table of figures, or a page's one curly quote.
    found = charset_normalizer.from_bytes(
        data, steps=8, chunk_size=32_768, cp_isolation=[*_READ, *_REFUSED], threshold=math.inf
    )
    readings = {name: reading for reading in found for name in reading.could_be_from_charset}
    # Bytes are seldom valid UTF-8 by accident, but the detector's scores can prefer "拢5" to "£5".
    if "utf_8" in readings or "utf_16" in readings:
        return str(readings["utf_8" if "utf_8" in readings else "utf_16"])
    mess = {name: reading.chaos for name, reading in readings.items()}
    # A byte past ASCII that stands alone, as in "für", is no Chinese word, though it decodes as one.
    chinese = mess.get("gb18030", math.inf) if re.search(rb"[\x80-\xff]{2}", data) else math.inf
    western = mess.get("cp1252", math.inf)
    other = min(_REFUSED, key=lambda name: mess.get(name, math.inf))
    if b"\0" not in data and mess.get(other, math.inf) < min(chinese, western, 2 * _PLAIN) - _PLAIN:
        raise ValueError(f"it seems to be in {_REFUSED[other]}, which is not read. Save it as UTF-8")
    # A lot of binary data is valid in these two encodings.
    if min(chinese, western) >= 1 or b"\0" in data:
        raise ValueError("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")
    if abs(chinese - western) < _TIE and "gb2312" not in readings:
        raise ValueError("it reads equally well as GB18030 and as Windows-1252. Save it as UTF-8")
    return str(readings["gb18030" if chinese < western + _TIE else "cp1252"])
