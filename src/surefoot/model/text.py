"""Bytes to text, for files that people save."""

import math

import charset_normalizer

# Unrestricted, the detector takes some Chinese files for Cyrillic.
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "cp1252"]


def decode_text(data: bytes) -> str:
    """Decode bytes as UTF-8, UTF-16, GB18030 or Windows-1252, whichever they are. Raise ValueError if not text."""
    # The default sample of 2.5 kB can miss every Chinese word in a table of figures, or a page's one curly quote.
    readings = charset_normalizer.from_bytes(
        data, steps=8, chunk_size=32_768, cp_isolation=_ENCODINGS, threshold=math.inf
    )
    # Bytes are seldom valid UTF-8 by accident, but the detector's scores can prefer "拢5" to "£5".
    best = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    # A lot of binary data is valid in these two encodings, so for them the detector's score does count.
    if best is None or (best.encoding in ("gb18030", "cp1252") and (best.chaos >= 1 or b"\0" in data)):
        raise ValueError("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")
    return str(best)
