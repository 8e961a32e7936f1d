"""Bytes to text, for files that people save."""

import math

import charset_normalizer


def decode_text(data: bytes) -> str:
    """Decode bytes as UTF-8, GB18030 or UTF-16, whichever they are. Raise ValueError if they are not text."""
    # Unrestricted, the detector takes some Chinese files for Cyrillic.
    readings = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16"], threshold=math.inf)
    # Bytes are seldom valid UTF-8 by accident, but the detector's scores can prefer "拢5" to "£5".
    best = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    # A lot of binary data is valid GB18030, so for that encoding the detector's score does count.
    if best is None or (best.encoding == "gb18030" and best.chaos >= 1):
        raise ValueError("it is not text in UTF-8, GB18030 or UTF-16")
    return str(best)
