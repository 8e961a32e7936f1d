"""Markdown. Its source reads well as it is, except for the marks that hide, strike out or raise text."""

import html
import re

from surefoot.knowledge.characters import lowered, raised
from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.html.reading import read_html
from surefoot.knowledge.readers.plain import read_plain

# Each mark is looked for only up to the next of its kind, so that many unclosed ones cost no more than closed ones.
_MARK = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`)"
    r"|(?P<table>^<table\b(?s:(?!^<table\b).)*?^</table>|^<table\b(?s:(?!<table\b).)*?</table>)"
    r"|<!--(?s:(?!<!--).)*?-->|(?!(?<=\d)~~\d)~~(?=[^\s~])(?:[^~\n]|\n(?!\s*\n))+~~|<(?P<struck>s|del|strike)>[^<]*</(?P=struck)>"
    r"|(?P<entity>&#?\w{1,31};)|^\[[^\]\n]*\]: *(?:#|<>) +[(\"].*"
    r"|<sup>(?P<raised>[^<]*)</sup>|<sub>(?P<lowered>[^<]*)</sub>|(?P<space><br ?/?>)|^ {0,3}(?:> ?)+(?![\d=])",
    re.M | re.I,
)
# The rule below a page's settings would make a heading of them.
_FRONT_MATTER = re.compile(r"\A---\n([\w-]+:.*\n(?:.+\n)*?)---$", re.M)


def read_markdown(text: str) -> list[Block]:
    return read_plain(_MARK.sub(_shown, _FRONT_MATTER.sub(r"\1", text.replace("\r\n", "\n"))))


def _shown(mark: re.Match[str]) -> str:
    if mark["table"]:
        return "".join(f"\n{_source(block)}\n" for block in read_html(mark["table"])[2])
    if mark["entity"]:
        return html.unescape(mark[0]).replace("|", "\\|")
    if mark["space"]:
        if re.fullmatch(r"\d<.*>\d", mark.string[mark.start() - 1 : mark.end() + 1]):
            return "; "
        return "" if re.fullmatch("[\u3001-\u9fff]", mark.string[mark.start() - 1]) else " "
    return mark["code"] or raised(mark["raised"] or "") or lowered(mark["lowered"] or "")


def _source(block: Block) -> str:
    if block.kind != "table":
        return block.text
    return "\n".join("|" + row.replace("|", "\\|").replace("\t", "|") + "|" for row in block.text.split("\n"))
