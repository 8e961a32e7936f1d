"""Prints an HTML filing with Chromium, and takes the right answers from its own tables."""

import ctypes
import io
import json
import re
import shutil
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

FIGURE = re.compile(r"[$€£¥]?\s*(\(|[-−–])?\s*[$€£¥]?\s*(\d[\d,]*(?:\.\d+)?|\.\d+)\s*%?\s*\)?\s*%?")
YEAR = re.compile(r"(19|20)\d\d")

# Lists the cells as the browser lays them out. Each gets an empty link, which tells on what page it was printed.
_CELLS = """() => {
    const isRaised = element => {
        const style = getComputedStyle(element);
        return style.verticalAlign == "super" || (style.position == "relative" && parseFloat(style.top) < 0);
    };
    const textOf = node =>
        node.nodeType == Node.TEXT_NODE ? node.data
        : node.nodeType != Node.ELEMENT_NODE || isRaised(node) || getComputedStyle(node).display == "none" ? ""
        : [...node.childNodes].map(textOf).join("") + (node.matches("br, div, p") ? " " : "");
    const cells = [];
    const tables = [...document.querySelectorAll("table")].filter(table => !table.querySelector("table"));
    const found = tables.map(table => [...table.rows].map(row => [...row.cells].flatMap(cell => {
        const text = textOf(cell).replace(/\\s+/g, " ").trim(), {left, right} = cell.getBoundingClientRect();
        const tagged = cell.getElementsByTagName("ix:nonfraction").length > 0;
        return text && right > left ? [{text, left, right, tagged, id: cells.push(cell) - 1}] : [];
    })));
    cells.forEach((cell, id) => {
        const link = Object.assign(document.createElement("a"), {href: `cell:${id}`});
        link.style.cssText = "position: absolute; width: 1px; height: 1px";
        const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
        while (walker.nextNode() && !walker.currentNode.data.trim());
        walker.currentNode.before(link);
    });
    return found;
}"""


def printed(filing, folder):
    """The path of the filing as a PDF, and the figures in its tables. Both are kept in `folder`."""
    pdf = folder / f"{filing.parent.name}-{filing.stem}.pdf"
    answers = pdf.with_suffix(".json")
    if not answers.exists():
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as b:
            page = b.new_page(offline=True)
            page.set_content(filing.read_text(), timeout=0)
            tables = page.evaluate(_CELLS)
            page.pdf(path=pdf, print_background=True, margin=dict.fromkeys(("top", "bottom", "left", "right"), "0.4in"))
        pages = _pages_of_cells(pdf)
        answers.write_text(json.dumps([each for n, rows in enumerate(tables) for each in _figures(n, rows, pages)]))
    return pdf, json.loads(answers.read_text())


def scanned(pdf, page, dpi):
    """One page as a scanner would save it: a grey JPEG."""
    with closing(pdfium.PdfDocument(pdf)) as document:
        document[page - 1].render(dpi / 72, grayscale=True).to_pil().save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def figure(text):
    """The figure that is all of `text`, with its sign and no other ornament, or None."""
    found = FIGURE.fullmatch(text.strip())
    return found and "-" * bool(found[1]) + found[2]


def _pages_of_cells(pdf):
    pages = {}
    with closing(pdfium.PdfDocument(pdf)) as document:
        for number, page in enumerate(document, 1):
            at, link, uri = ctypes.c_int(), raw.FPDF_LINK(), ctypes.create_string_buffer(64)
            while raw.FPDFLink_Enumerate(page, at, link):
                size = raw.FPDFAction_GetURIPath(document, raw.FPDFLink_GetAction(link), uri, len(uri))
                if 0 < size <= len(uri) and uri.value.startswith(b"cell:"):
                    pages[int(uri.value[5:])] = number
    return pages


def _figures(table, rows, pages):
    """The figures of a table with two or more rows of them. First cells are labels, and years are headings."""
    edge = min((cell["left"] for row in rows for cell in row), default=0)
    own = [[c for c in row if c["left"] > edge and figure(c["text"]) and not YEAR.fullmatch(c["text"])] for row in rows]
    if sum(map(bool, own)) < 2:
        return
    columns = []
    for cell in sorted((cell for row in own for cell in row), key=lambda cell: cell["right"] - cell["left"]):
        if not any(_overlap(cell, column) for column in columns):
            columns.append(cell)
    columns.sort(key=lambda cell: cell["left"])
    header = [cell for row in rows[: list(map(bool, own)).index(True)] for cell in row]
    for number, (row, cells) in enumerate(zip(rows, own, strict=True)):
        for cell in cells:
            column = next(each for each in columns if _overlap(cell, each))
            above = [each for each in header if [c for c in columns if _overlap(each, c)] == [column]]
            is_headed = above and pages.get(above[-1]["id"]) == pages.get(cell["id"])
            yield {
                "page": pages[cell["id"]],
                "table": table,
                "row": number,
                "label": row[0]["text"] if row[0]["right"] <= columns[0]["left"] + 1 else "",
                "column": columns.index(column),
                "heading": above[-1]["text"] if is_headed else None,
                "figure": figure(cell["text"]),
                "tagged": cell["tagged"],
            }


def _overlap(one, other):
    return min(one["right"], other["right"]) - max(one["left"], other["left"]) > 1
