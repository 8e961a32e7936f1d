"""Finds the "Item" headings of an SEC form among everything else that starts with "Item"."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten

from surefoot.knowledge.document import Block

_ITEM = re.compile(
    r"(?:part\s+[IV]+\W{1,4}(?:\w+ information\W{1,4})?)?"
    r"i ?t ?e ?m(?P<plural>s)?\s*(?P<number>\d{1,2}(?:\.\d\d|\.?[A-K](?![a-z]))?)(?!\d)"
    r"(?P<more>(?(plural)(?:\.?,? (?:and |& )?\d{1,2}[A-C]?)+))"
    r"(?:\s?\(\w\))*(?P<stop>[\s.:–—-]*)",
    re.I,
)
_PAGE_REFERENCE = re.compile(r"[\s.](?:[A-Z]-)?\d{1,3}$")
_ASIDE = re.compile(r"\W{1,3}cont(?:inued|.d)\W*$|(?<=\w) ?\(.*", re.I)
_TITLE_END = re.compile(r"(?<=[A-Za-z\]]{3})[.:] ")
# The longest title that the forms prescribe, for Item 5.02 of an 8-K, has about 150 characters.
_LONGEST_TITLE = 220
# Fewer entries than this in a row may be short real items, such as "Item 4. Mine Safety: None".
_CONTENTS_ENTRIES = 3


@dataclass(frozen=True, slots=True)
class _Mention:
    index: int
    number: str
    title: str
    emphasised: bool
    listed: bool

    @property
    def key(self) -> tuple[str, str]:
        # A 10-Q uses each number twice, so the number alone does not identify an item.
        return self.number, _letters(self.title)[:6]


def starts_item(text: str) -> bool:
    return _ITEM.match(text) is not None


def is_contents_entry(text: str) -> bool:
    item = _ITEM.match(text)
    return item is not None and _PAGE_REFERENCE.search(text, item.end()) is not None


def find_items(blocks: Sequence[Block]) -> dict[int, str]:
    """The name of the section that starts at each block which opens an item."""
    mentions = list(_mentions(blocks))
    last = {mention.key: mention for mention in mentions if not mention.listed}
    contents: list[_Mention] = []
    real: list[_Mention] = []
    for run in _runs(mentions, blocks):
        if _is_contents(run, last):
            contents += run
        else:
            real += [mention for mention in run if not mention.listed]
    # Where an item has a heading in bold, the same words in plain type are a cross-reference.
    emphasised = {mention.key for mention in real if mention.emphasised}
    real = [mention for mention in real if mention.emphasised or mention.key not in emphasised]
    real += _unheaded(contents, real, blocks)
    # A PDF's text may split a word ("Busines s"); the table of contents then has the better spelling.
    spellings = {_letters(mention.title): mention.title for mention in contents}
    names: dict[tuple[str, str], str] = {}
    for mention in real:
        title = min(mention.title, spellings.get(_letters(mention.title), mention.title), key=lambda t: t.count(" "))
        names.setdefault(mention.key, f"Item {mention.number}. {title}")
    return {mention.index: names[mention.key] for mention in real}


def _letters(text: str) -> str:
    return re.sub(r"[\W\d]", "", text).casefold()


def _unheaded(contents: list[_Mention], real: list[_Mention], blocks: Sequence[Block]) -> list[_Mention]:
    """Items named only in the table of contents start at the first heading that it lists under them."""
    missing = Counter(mention.number for mention in contents) - Counter(mention.number for mention in real)
    headed = {mention.key for mention in real}
    found = []
    for mention in contents:
        if mention.listed or mention.key in headed or not missing[mention.number]:
            continue
        table = next((block for block in blocks[mention.index + 1 : mention.index + 3] if block.kind == "table"), None)
        if table is None or starts_item(table.text):
            continue
        entry = _letters(_ASIDE.sub("", table.text.partition("\n")[0].strip()))
        for index in range(contents[-1].index + 1, len(blocks)):
            if blocks[index].kind == "heading" and _letters(_ASIDE.sub("", blocks[index].text)) == entry:
                found.append(replace(mention, index=index))
                break
    return found


def _mentions(blocks: Sequence[Block]) -> Iterator[_Mention]:
    titled = {
        item["number"].upper()
        for block in blocks
        if block.kind == "heading" and (item := _ITEM.match(block.text)) and item.end() < len(block.text)
    }
    for index, block in enumerate(blocks):
        for item in filter(None, map(_ITEM.match, block.text.split("\n"))):
            line, title = item.string, item.string[item.end() :]
            # A bare "Item 5" beside a full heading for it is a page's running header.
            if not title and item["number"].upper() not in titled:
                title = _title_below(blocks, index)
            listed = block.kind == "table" or (is_contents_entry(line) and len(line) < _LONGEST_TITLE)
            title = _TITLE_END.split(_PAGE_REFERENCE.sub("", title) if listed else title, maxsplit=1)[0]
            title = _ASIDE.sub("", title).rstrip(" .:\t")
            if listed or _reads_as_title(title, block, punctuated=bool(item["stop"].strip())):
                number = re.sub(r"\.(?=[A-Z])", "", item["number"].upper()) + item["more"].replace(".", "")
                title = shorten(title, _LONGEST_TITLE, placeholder="…")
                yield _Mention(index, number, title, block.kind == "heading", listed)


def _title_below(blocks: Sequence[Block], index: int) -> str:
    """The title of an item whose number has a line to itself."""
    below = blocks[index + 1] if index + 1 < len(blocks) else None
    return "" if below is None or below.kind != blocks[index].kind or starts_item(below.text) else below.text


def _reads_as_title(title: str, block: Block, *, punctuated: bool) -> bool:
    if not title or not (title[0].isupper() or title[0] in "[("):
        return False
    if re.match(r"(?:of|in|to|and)\b", title, re.I) or (block.kind != "heading" and len(title) > _LONGEST_TITLE):
        return False
    if block.kind == "heading":
        return True
    # In plain type, "Item 7. Management's Discussion describes our results" is a sentence.
    lowercase = [word for word in title.split() if word.islower() and len(word) > 4]
    is_label = punctuated and len(block.text) < _LONGEST_TITLE and not block.text.endswith(".")
    return (is_label or not lowercase) and not re.search(r"\b(?:this|our|is|are|see)\b", title)


def _runs(mentions: list[_Mention], blocks: Sequence[Block]) -> Iterator[list[_Mention]]:
    """Group mentions that follow each other on one page, with no prose between them and no item twice."""
    run: list[_Mention] = []
    for mention in mentions:
        if run and (
            blocks[mention.index].page != blocks[run[-1].index].page
            or any(earlier.key == mention.key for earlier in run)
            or any(map(_is_prose, blocks[run[-1].index + 1 : mention.index]))
        ):
            yield run
            run = []
        run.append(mention)
    yield run


def _is_prose(block: Block) -> bool:
    return block.kind == "text" and block.text.endswith(".")


def _is_contents(run: list[_Mention], last: dict[tuple[str, str], _Mention]) -> bool:
    """Whether a run is a table of contents: it gives page numbers, or names items that come again later."""
    entries = sum(mention.listed or last[mention.key].index > mention.index for mention in run)
    return entries >= max(_CONTENTS_ENTRIES, len(run) / 2)
