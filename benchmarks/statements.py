"""How many statements foot, how many headline figures are found, and whether any differs from the company's own tags.

    python benchmarks/statements.py DATA [--held-back] [--keep FOLDER]

DATA holds `us`, `cn`, `hard` and `financebench/pdfs`. Each report is read alone. An HTML filing is read twice: as it
is, and printed to PDF by Chromium, which leaves no tags. `--keep` is where those PDFs are kept between runs.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from printed_filings import printed

from surefoot.apps.research.analysis.results import analyse
from surefoot.apps.research.ingestion.folder import read_files
from surefoot.apps.research.lines import HEADLINE
from surefoot.apps.research.sources.files import Entry
from surefoot.apps.research.sources.inline import read_inline

# The reader was not tried on these while it was written.
HELD_BACK = ("HD", "NVDA", "WMT", "WALMART", "AMCOR", "LOCKHEED", "ACTIVISION", "COSTCO", "BLOCK", "002025")
# Its statements are in another document.
WITHOUT_STATEMENTS = ("IBM",)
# A tag and a row mean the same by these. Others, such as depreciation, may be one of several rows.
COMPARED = (*HEADLINE, "equity", "diluted_eps", "operating_income", "pretax_income", "income_tax", "current_assets")


def reports(data, folder):
    """Each file, with the numbers that its company tagged, if any."""
    paths = [*data.glob("*/*/10-[KQ]*"), *data.glob("*/*/annual_report*"), *data.glob("financebench/pdfs/*_10[KQ].pdf")]
    for path in sorted(paths):
        company = path.name if path.parent.name == "pdfs" else path.parent.name
        if not company.startswith(WITHOUT_STATEMENTS):
            yield company, path, (lambda path=path: printed(path, folder)[0]) if path.suffix == ".htm" else None


def measure(path, tags):
    evidence = read_files(path.parent.name, [Entry(path.name, path)], None, None).evidence
    analysis = analyse(evidence)
    periods = [*analysis.years, *(each.current for each in analysis.interims)]
    wanted = [*HEADLINE, *["debt"] * (analysis.sector == "general")]
    missing = [line for line in wanted if not periods or line not in periods[-1].figures]
    counts = Counter(statements=3, footing=sum(each.foots for each in evidence.statements), wanted=len(wanted))
    counts["found"] = len(wanted) - len(missing)
    for period, line in ((period, line) for period in periods for line in COMPARED if line in period.figures):
        own = [each for each in tags if (each.line, each.end) == (line, period.end)]
        if values := [each.value for each in own if each.start in (None, period.start)]:
            counts["compared"] += 1
            if period.value(line) not in values:
                counts["wrong"] += 1
                print(f"  {path.name}: {line} to {period.end} is {period.value(line):,}, and is tagged {values}")
    if missing or counts["footing"] < 3:
        print(f"  {path.name}: {counts['footing']} of 3 statements foot; missing {', '.join(missing) or 'nothing'}")
    return counts + Counter(files=1)


def main(data, held_back, folder):
    totals = {"HTML": Counter(), "PDF": Counter()}
    for company, path, as_pdf in reports(data, folder):
        if company.startswith(HELD_BACK) == held_back:
            if as_pdf:
                totals["HTML"] += measure(path, [])
                totals["PDF"] += measure(as_pdf(), read_inline(path.name, path.read_text()).numbers)
            else:
                totals["PDF"] += measure(path, [])
    for name, own in totals.items():
        print(
            f"{name}: {own['files']} files, {own['footing']} of {own['statements']} statements foot, "
            f"{own['found']} of {own['wanted']} headline figures and debt found, "
            f"{own['wrong']} of {own['compared']} figures differ from their tags"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-back", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, options.held_back, options.keep or Path(scratch))
