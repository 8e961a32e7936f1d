"""Joins the runs of a paragraph, some of which stand above or below the line."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from surefoot.knowledge.characters import lowered, raised

BASELINE, RAISED, LOWERED = 0, 1, -1
# Stands between two boxes on one line. It becomes a space only where their digits would make one figure.
EDGE = "\x1e"

# Text, and where it stands.
Run = tuple[str, int]

_EDGE_IN_FIGURE = re.compile(rf"(?<=\d){EDGE}+(?=\d)")
_LONGER_THAN_A_MARK = re.compile(r"\w{3}|\d\.\d")


def joined(runs: Sequence[Run]) -> str:
    """The text of the runs, with its whitespace as it was."""
    text = "".join(map(itemgetter(0), runs))
    if any(map(itemgetter(1), runs)):
        levels = {level for text, level in runs if text.strip()}
        # A whole paragraph that is shifted has nothing to be a superscript of.
        if len(levels) > 1 or not _LONGER_THAN_A_MARK.search(text):
            groups = groupby(runs, key=itemgetter(1))
            text = "".join(_placed("".join(text for text, _ in group), level) for level, group in groups)
    return _EDGE_IN_FIGURE.sub(" ", text).replace(EDGE, "") if EDGE in text else text


def _placed(text: str, level: int) -> str:
    return raised(text) if level == RAISED else lowered(text) if level == LOWERED else text
