"""Text to the terms that are indexed and searched. Doing it here makes both databases agree on them."""

import re
import threading
import unicodedata

import Stemmer

from surefoot.knowledge.characters import HAN

# PostgreSQL refuses long terms, and nobody types one.
_TERM_CHARS = 60
# A figure such as 32,765 is one word. Letters are split from digits, so that "FY2023" finds "2023".
_WORD = re.compile(r"[\u3400-\u9fff]+|\d+(?:[.,]\d+)*|[^\W\d_\u3400-\u9fff]+")
# Accents, the & of "R&D" and a possessive 's are removed, so that they neither split a word nor add one.
_DROPPED = re.compile(r"[\u0300-\u036f\xad]|(?<=[A-Z])&(?=[A-Z])|(?<=\w)['’][sS]\b")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_GAP_IN_CHINESE = re.compile(r"(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])")
_GRAMMAR = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be been by did do does for from has have how in is it its of on or that the their this to
        was were what when which who with 的 了 和 与 及 是 在 吗 呢""",
    )
)

_local = threading.local()


def words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents. A run of Chinese characters counts as one word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _GAP_IN_CHINESE.sub("", text).replace("™", " "))
    found = _WORD.findall(unicodedata.normalize("NFC", _DROPPED.sub("", text)).casefold())
    return [word.replace(",", "")[:_TERM_CHARS] if word[0] < "\u3400" else word for word in found]


def terms(text: str) -> list[str]:
    """The stems of a text's words, without stop words. A long Chinese word also yields the shorter ones in it."""
    found = words(_CAMEL.sub(" ", text))
    if HAN.search(text):
        import rjieba

        found = [part for word in found for part in (rjieba.cut_for_search(word) if HAN.match(word) else [word])]
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")  # It is not thread-safe.
    return list(_local.stemmer.stemWords([word[:_TERM_CHARS] for word in found if word not in _GRAMMAR]))
