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
# Normalising would join these to what stands before them, and make 452 of "45²" and 11/2 of "1½".
_SET_APART = re.compile("[⁰¹²³⁴-⁹]+|[₀-₉]+|[ʰ-ʸˡ-ˣᴬ-ᵛᶜᶠᶻⁱⁿⱽ]+|[¼-¾⅐-⅟①-⒛]")
# Normalising leaves these whole, and a keyboard without them types them so.
_PLAIN_LETTERS = {"ł": "l", "ø": "o", "đ": "d", "ı": "i", "œ": "oe", "æ": "ae"}
_UNDECOMPOSED = re.compile("|".join(_PLAIN_LETTERS))
_KANA = re.compile("[ぁ-ゖァ-ヺ]")
# Hiragana, katakana and Hangul, each with its own runs, and then the letters of any other script.
_SCRIPT_RUN = re.compile("([ぁ-ゟ]+|[ァ-ヿ]+|[가-힣]+)|[^ぁ-ヿ가-힣]+")
_SYLLABLE = re.compile("[ぁ-ヿ가-힣]")
# The Chinese segmenter cuts a query in kanji into pieces of up to about this length.
_KANJI_CHARS = 4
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
        spaced = _SET_APART.sub(r" \g<0> ", _GAP_IN_CHINESE.sub("", text).replace("™", " "))
        text = unicodedata.normalize("NFKD", spaced)
    text = unicodedata.normalize("NFC", _DROPPED.sub("", text)).casefold()
    found = _WORD.findall(_UNDECOMPOSED.sub(lambda letter: _PLAIN_LETTERS[letter[0]], text))
    return [word.replace(",", "")[:_TERM_CHARS] if word[0] < "\u3400" else word for word in found]


def terms(text: str) -> list[str]:
    """The stems of a text's words, without stop words. Chinese, Japanese and Korean words also yield their parts."""
    found = words(_CAMEL.sub(" ", text))
    parts = [] if text.isascii() else _parts(found)
    if HAN.search(text):
        import rjieba

        found = [part for word in found for part in (rjieba.cut_for_search(word) if HAN.match(word) else [word])]
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")  # It is not thread-safe.
    return list(_local.stemmer.stemWords([word[:_TERM_CHARS] for word in found + parts if word not in _GRAMMAR]))


def _parts(found: list[str]) -> list[str]:
    """Terms that find a word inside Japanese or Korean text, for which there is no dictionary to cut by."""
    if not _SYLLABLE.search(joined := "".join(found)):
        return []
    is_japanese, parts = _KANA.search(joined) is not None, list[str]()
    for word in found:
        own: list[str] = []
        if is_japanese and HAN.match(word):
            own = [part for size in range(1, _KANJI_CHARS + 1) for part in _grams(word, size)]
        elif _SYLLABLE.search(word):
            for run in _SCRIPT_RUN.finditer(word):
                own += [run[0], *_grams(run[1] or "", 2)]
                # A Korean noun may be one syllable, with a particle attached.
                if run[0] >= "가":
                    own.append(run[0][0])
        parts += [part for part in dict.fromkeys(own) if part != word or HAN.match(word)]
    return parts


def _grams(run: str, size: int) -> list[str]:
    return [run[at : at + size] for at in range(len(run) - size + 1)]
