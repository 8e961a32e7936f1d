"""PowerPoint's presentations. A slide is a page, and its title heads everything on it, its notes too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from surefoot.knowledge.characters import unwrap
from surefoot.knowledge.document import MAX_HEADING_CHARS, Block
from surefoot.knowledge.readers.office.drawings import graphic_blocks, paragraphs
from surefoot.knowledge.readers.office.package import Element, Package, chosen, damaged, integer, is_on, name_of

_TITLES = ("title", "ctrTitle")
# Dates, footers, headers and slide numbers are repeated on every slide.
_RUNNING = ("dt", "ftr", "hdr", "sldNum")
# Text seldom fills its box, so boxes that overlap by this share of their size are still apart.
_SLACK = 0.1
# Shapes that are still not told apart after this many cuts are read from the top.
_CUTS = 20

# The left and the right edge, then the top and the bottom.
_Box = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True, slots=True)
class _Shape:
    box: _Box
    blocks: list[Block]
    is_title: bool = False


def read_slides(package: Package) -> list[Block]:
    root, blocks = package.tree(package.main), list[Block]()
    size = root.find("{*}sldSz")
    extent = None if size is None else (integer(size.get("cx")), integer(size.get("cy")))
    template = cache(package.tree)
    for page, reference in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        if (part := package.target(package.main, reference)) is None:
            raise damaged(f"for slide {page}")
        slide = package.tree(part)
        # A hidden slide keeps its number.
        if not is_on(slide.get("show", "1")):
            continue
        layout = package.linked(part, "slideLayout")
        templates = [template(layout), template(layout and package.linked(layout, "slideMaster"))]
        shapes = [s for tree in slide.iterfind("{*}cSld/{*}spTree") for s in _shapes(package, part, tree, templates)]
        shapes = [shape for shape in shapes if not extent or _is_within(shape.box, extent)]
        titles = [block for shape in shapes if shape.is_title for block in shape.blocks]
        rest = _in_order([shape for shape in shapes if not shape.is_title])
        heading = titles[0].text if titles and titles[0].kind == "heading" else ""
        blocks += [replace(block, page=page, heading=heading) for block in [*titles, *rest, *_notes(package, part)]]
    return blocks


def _shapes(package: Package, part: str, group: Element, templates: Sequence[Element]) -> Iterator[_Shape]:
    for element in group:
        name, role = name_of(element), _role(element)
        if role in _RUNNING or any(is_on(each.get("hidden")) for each in element.iterfind("*/{*}cNvPr")):
            continue
        if name == "AlternateContent" and (version := chosen(element)) is not None:
            yield from _shapes(package, part, version, templates)
            continue
        models = _models(element, templates)
        box = next(filter(None, map(_box, [element, *models])), None)
        blocks: list[Block] = []
        if name == "grpSp":
            # A group is read as one, so its members need only their places among themselves.
            members = list(_shapes(package, part, element, templates))
            blocks = _in_order(members)
            if members and not (box and box[0][0] < box[0][1]):
                box = members[0].box
        elif name == "graphicFrame":
            blocks = list(graphic_blocks(package, part, element))
        elif (body := element.find("{*}txBody")) is not None:
            styles = [style for model in models for style in model.iterfind("{*}txBody/{*}lstStyle")]
            blocks = list(map(Block, paragraphs(body, *styles)))
        if blocks and role in _TITLES:
            title = unwrap("\n".join(block.text for block in blocks))
            blocks = [Block(title, kind="heading" if len(title) <= MAX_HEADING_CHARS else "text")]
        if blocks:
            yield _Shape(box or ((0, 0), (0, 0)), blocks, role in _TITLES)


def _placeholder(shape: Element) -> Element | None:
    return shape.find("*/{*}nvPr/{*}ph")


def _role(shape: Element) -> str | None:
    placeholder = _placeholder(shape)
    return None if placeholder is None else placeholder.get("type", "body")


def _models(shape: Element, templates: Sequence[Element]) -> list[Element]:
    """The shapes of the layout and of the master from which a placeholder takes its place and its list style."""
    if (own := _placeholder(shape)) is None:
        return []
    layout, master = (template.findall("{*}cSld/{*}spTree/*") for template in templates)
    index = own.get("idx", "0")
    models = [each for each in layout if (other := _placeholder(each)) is not None and other.get("idx", "0") == index]
    role = "title" if _role(shape) in _TITLES else "body"
    return models[:1] + [each for each in master if _role(each) == role][:1]


def _box(shape: Element) -> _Box | None:
    for path in ("{*}xfrm", "{*}spPr/{*}xfrm", "{*}grpSpPr/{*}xfrm"):
        corner, size = shape.find(f"{path}/{{*}}off"), shape.find(f"{path}/{{*}}ext")
        if corner is not None and size is not None:
            left, top = integer(corner.get("x")), integer(corner.get("y"))
            return (left, left + integer(size.get("cx"))), (top, top + integer(size.get("cy")))
    return None


def _is_within(box: _Box, extent: tuple[int, int]) -> bool:
    """Authors park spare shapes beside the slide, where they are never shown."""
    return all(end >= 0 and start <= size for (start, end), size in zip(box, extent, strict=True))


def _in_order(shapes: Sequence[_Shape], cuts: int = _CUTS) -> list[Block]:
    """Part the shapes at the widest gaps, into rows or columns, and each part likewise."""
    (across, columns), (down, rows) = _parted(shapes, 0), _parted(shapes, 1)
    parts = columns if across > down else rows
    if len(parts) < 2 or not cuts:
        ordered = sorted(shapes, key=lambda shape: (shape.box[1][0], shape.box[0][0]))
        return [block for shape in ordered for block in shape.blocks]
    return [block for part in parts for block in _in_order(part, cuts - 1)]


def _parted(shapes: Sequence[_Shape], axis: int) -> tuple[float, list[list[_Shape]]]:
    """The widest gap along an axis, and the parts that it and the gaps like it leave."""
    spans = []
    for shape in shapes:
        start, end = shape.box[axis]
        slack = (end - start) * _SLACK / 2
        spans.append((start + slack, end - slack, start, end, shape))
    spans.sort(key=lambda span: span[0])
    gaps: dict[int, float] = {}
    reached = edge = float("-inf")
    for at, (inner_start, inner_end, start, end, _) in enumerate(spans):
        if at and inner_start > reached:
            gaps[at] = max(start - edge, 1)
        reached, edge = max(reached, inner_end), max(edge, end)
    widest = max(gaps.values(), default=0)
    parts: list[list[_Shape]] = [[]]
    for at, span in enumerate(spans):
        if at in gaps and gaps[at] >= widest / 2:
            parts.append([])
        parts[-1].append(span[-1])
    return widest, parts


def _notes(package: Package, slide: str) -> Iterator[Block]:
    for shape in package.tree(package.linked(slide, "notesSlide")).iter("{*}sp"):
        if _role(shape) not in _RUNNING and (body := shape.find("{*}txBody")) is not None:
            yield from map(Block, paragraphs(body))
