"""The share of table figures that are read in the right row and column, from filings printed to PDF and to pictures.

    python benchmarks/document_fidelity.py FILING.htm... [--keep FOLDER] [--reader NAME] [--scans N [--dpi N]]

A figure is right if its cell holds it alone, with its sign; its row has its whole label and no other row's figures; and
its column is that of the figures above and below it, in order, and no other column's. "Headed" counts the right figures
whose column also has its own heading, of those that have one on their page. "Tagged" figures are those with XBRL tags.
"""

import argparse
import re
import tempfile
import time
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from printed_filings import figure, printed, scanned
from table_readers import READERS, surefoot

# The answers leave out raised footnote marks, which a reader may give in either form.
_MARK = re.compile(r"⁽[^⁾]*⁾|[⁰¹²³⁴⁵⁶⁷⁸⁹]+|\(\w{1,2}\)")
# Filers give a unit a cell of its own, which is no column to a reader.
_ORNAMENT = re.compile(r"⁽.*⁾|[⁰¹²³⁴⁵⁶⁷⁸⁹]| (?:pts?|bps?)$")


def letters(text):
    return re.sub(r"[\W_]", "", _MARK.sub("", text)).casefold()


def verdicts(answers, rows):
    """Yield each of one page's figures with what is wrong with it, or "", and whether it is under its heading."""
    cells = [(r, c, figure(_ORNAMENT.sub("", t))) for r, row in enumerate(rows) for c, t in enumerate(row)]
    cells = [cell for cell in cells if cell[2] and cell[1]]
    matcher = SequenceMatcher(None, [each["figure"] for each in answers], [cell[2] for cell in cells], autojunk=False)
    places = {a + n: cells[b + n][:2] for a, b, size in matcher.get_matching_blocks() for n in range(size)}
    votes, sharing = defaultdict(Counter), defaultdict(set)
    for index, (row, column) in places.items():
        votes[answers[index]["table"], answers[index]["column"]][column] += 1
        sharing[row].add((answers[index]["table"], answers[index]["row"]))
    columns = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
    for index, answer in enumerate(answers):
        if index not in places:
            yield answer, "not in a cell", False
            continue
        row, column = places[index]
        before = [at for (table, own), at in columns.items() if table == answer["table"] and own < answer["column"]]
        label = rows[row][0] or next((text for text in rows[row][:column] if letters(text) and answer["label"]), "")
        if letters(label) != letters(answer["label"]) or len(sharing[row]) > 1:
            yield answer, f"in the row {label!r}", False
        elif column != columns[answer["table"], answer["column"]] or column <= max(before, default=0):
            yield answer, "in another column", False
        else:
            above = "".join(letters(each[column]) for each in rows[:row] if column < len(each))
            yield answer, "", letters(answer["heading"] or "") in above


def measure(filing, options, folder):
    pdf, answers = printed(filing, folder)
    pages = defaultdict(list)
    for answer in answers:
        pages[answer["page"]].append(answer)
    started = time.process_time()
    if options.scans:
        chosen = sorted(pages)[len(pages) // options.scans // 2 :: max(len(pages) // options.scans, 1)][: options.scans]
        pages = {page: pages[page] for page in chosen}
        rows = {page: surefoot("scan.jpg", scanned(pdf, page, options.dpi))[1] for page in pages}
    else:
        rows = READERS[options.reader](pdf)
    counts = Counter(seconds=time.process_time() - started, pages=len(pages) if options.scans else max(rows, default=0))
    for page, own in pages.items():
        for answer, fault, is_headed in verdicts(own, rows.get(page, [])):
            groups = ["all", *["tagged"] * answer["tagged"]]
            counts.update(groups + [f"right {group}" for group in groups if not fault])
            if answer["heading"] and not fault:
                counts.update({"headed": 1, "right headed": is_headed})
            if options.misses and (fault or not is_headed):
                fault = fault or f"not under {answer['heading']!r}"
                print(f"  {pdf.stem} p{page}: {answer['label'][:70]!r} {answer['figure']}: {fault}")
    return pdf.stem, counts


def show(label, counts):
    shares = "".join(
        f"{counts[f'right {group}'] / max(counts[group], 1):>9.1%}" for group in ("all", "tagged", "headed")
    )
    print(f"{label:<24}{counts['all']:>8,}{shares}{counts['pages'] / counts['seconds']:>14.2f}", flush=True)


def main(options, folder):
    print(f"{'':<24}{'figures':>8}{'right':>9}{'tagged':>9}{'headed':>9}{'pages/CPU s':>14}")
    total = Counter()
    for filing in options.filings:
        name, counts = measure(filing, options, folder)
        show(name, counts)
        total.update(counts)
    show("all", total)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("filings", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the printed filings for the next run.")
    parser.add_argument("--reader", choices=READERS, default="surefoot")
    parser.add_argument("--scans", type=int, help="Read this many of each filing's table pages, from pictures.")
    parser.add_argument("--dpi", type=int, default=200, help="The pictures' dots to the inch.")
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.keep or Path(scratch))
