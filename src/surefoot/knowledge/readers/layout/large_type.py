"""Type that is as tall as several lines: a stamp across the text, or the initial of a paragraph."""

from statistics import median

from surefoot.knowledge.readers.layout.page import Word

# Times the size of the page's usual type.
_LARGE = 2
# A page with more large words than this is a poster.
_MOST_WORDS = 40


def without_large_type(words: list[Word]) -> tuple[list[Word], list[Word]]:
    """The page's words, with each initial joined to its word, and the stamps that were printed over them."""
    least = _LARGE * median([word.size for word in words] or [0])
    large = [word for word in words if word.size > least]
    if not 0 < len(large) <= _MOST_WORDS:
        return words, []
    small = [word for word in words if word.size <= least]
    kept, stamps = [], []
    for word in large:
        level = [
            each for each in small if word.baseline - 0.7 * word.size < each.baseline < word.baseline + 0.3 * each.size
        ]
        following = [each for each in level if 0 < each.left - word.right + each.size / 2 < 1.5 * each.size]
        if len(word.text) == 1 and word.text.isupper() and following:
            first = min(following, key=lambda each: each.baseline)
            small[small.index(first)] = first._replace(text=word.text + first.text, left=word.left)
        elif _lies_across(word, level):
            stamps.append(word)
        else:
            kept.append(word)
    return small + kept, stamps


def _lies_across(word: Word, level: list[Word]) -> bool:
    """Whether it covers other words, or stands between the cells of several rows."""
    lefts = {each.baseline for each in level if each.left < word.right - each.size / 2}
    rights = {each.baseline for each in level if each.right > word.left + each.size / 2}
    covers = any(each.left < word.right - each.size / 2 and word.left + each.size / 2 < each.right for each in level)
    return covers or len(lefts & rights) > 1
