"""Finds the words that a PDF's text layer has broken."""

import re
from collections.abc import Sequence
from dataclasses import replace

from surefoot.knowledge.document import Block

# Ligatures left as one character, characters with no mapping, and private glyphs inside a word.
_ODD = re.compile("[\ufb00-\ufb06\ufffd]|(?<=\\w)[\ue000-\uf8ff]")
# A ligature that maps to its first letter only leaves a gap: "af ect", "dif icult", "of ce".
_GAP = re.compile(r"\b([a-z]*f) (?=([a-z]+))", re.I)
_LOST = ("f", "i", "l", "fi", "fl")


def with_broken_words(blocks: Sequence[Block]) -> list[Block]:
    """Mark the broken words. A gap counts as damage only if the document spells the whole word somewhere else."""
    words = {word for block in blocks for word in re.findall("[a-z]+", block.text.lower())}

    def flaws(block: Block) -> tuple[int, ...]:
        gaps = (
            gap.end(1)
            for gap in _GAP.finditer(block.text)
            if any((gap[1] + lost + gap[2]).lower() in words for lost in _LOST)
        )
        return tuple(sorted({*block.flaws, *gaps, *(odd.start() for odd in _ODD.finditer(block.text))}))

    return [replace(block, flaws=flaws(block)) for block in blocks]
