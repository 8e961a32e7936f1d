"""An invented company's statements, which add up. A line is a row, with `|` between cells and spaces for its indent."""

from html import escape

from tests.apps.research.invented import filing, findings_of, write

INCOME = """Consolidated Statements of Income
(in millions, except per share amounts)
|Year Ended December 31,
|2023|2022
Product sales|$ 7,310|$ 6,420
Service fees|1,905|1,733
  Total revenue|9,215|8,153
Cost of products|4,118|3,707
Cost of services|866|790
Selling, general and administrative|2,047|1,921
Restructuring charges|310|—
  Operating income|1,874|1,735
Interest expense|(152)|(139)
  Income before income taxes|1,722|1,596
Provision for income taxes|(377)|(349)
  Net income|1,345|1,247
Less: net income attributable to noncontrolling interests|45|37
  Net income attributable to Acme|$ 1,300|$ 1,210
Diluted earnings per share|$ 2.60|$ 2.40
Weighted average diluted shares|500|504"""
BALANCE = """Consolidated Balance Sheets
(in millions)
|December 31, 2023|December 31, 2022
Current assets:
  Cash and cash equivalents|$ 1,211|$ 987
  Marketable securities|433|518
  Accounts receivable, net|1,357|1,209
  Inventories|902|861
    Total current assets|3,903|3,575
Property and equipment, net|5,126|4,870
Goodwill|1,750|1,744
    Total assets|$ 10,779|$ 10,189
Current liabilities:
  Accounts payable|$ 1,093|$ 1,021
  Commercial paper|275|
  Operating lease liabilities|118|109
    Total current liabilities|1,486|1,130
Term loan|2,400|2,650
Deferred income taxes|611|583
    Total liabilities|4,497|4,363
Common stock and paid-in capital|1,530|1,468
Retained earnings|4,517|4,154
    Total stockholders' equity|6,047|5,622
Noncontrolling interests|235|204
    Total equity|6,282|5,826
    Total liabilities and equity|$ 10,779|$ 10,189"""
CASH_FLOW = """Consolidated Statements of Cash Flows
(in millions)
|Year Ended December 31,
|2023|2022
Net income|$ 1,345|$ 1,247
Depreciation and amortization|488|463
Changes in working capital|(121)|(97)
  Net cash provided by operating activities|1,712|1,613
Purchases of property and equipment|(744)|(689)
Sales of marketable securities|85|41
  Net cash used in investing activities|(659)|(648)
Dividends paid|(937)|(881)
Other financing activities|108|(150)
  Net cash used in financing activities|(829)|(1,031)
Net increase (decrease) in cash|224|(66)
Cash at beginning of year|987|1,053
Cash at end of year|$ 1,211|$ 987"""
WHOLE = "\n\n".join([INCOME, BALANCE, CASH_FLOW])


def as_html(text):
    """Each paragraph is lines of text, and then a table from its first line with cells."""
    parts = []
    for paragraph in text.split("\n\n"):
        lines = paragraph.splitlines()
        first = next((at for at, line in enumerate(lines) if "|" in line), len(lines))
        parts += [f"<p>{escape(line)}</p>" for line in lines[:first]]
        parts += [f"<table>{''.join(map(_row, lines[first:]))}</table>"] * (first < len(lines))
    return "".join(parts)


def _row(line):
    caption, *cells = map(escape, line.split("|"))
    indent = 6 * (len(caption) - len(caption.lstrip()))
    span = ' colspan="2"' if len(cells) == 1 else ""
    figures = "".join(f'<td{span} style="text-align: right; padding-left: 20pt">{cell}</td>' for cell in cells)
    return f'<tr><td style="padding-left: {indent}pt">{caption}</td>{figures}</tr>'


def annual_report(text=WHOLE, **options):
    return filing(as_html(text), **options)


def as_pdf(html):
    from weasyprint import HTML

    return HTML(string=f"<style>* {{ font: 9pt sans-serif }} table {{ break-after: page }}</style>{html}").write_pdf()


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def read(folder, text=WHOLE, **files):
    return findings_of(write(folder, {"10-K.htm": annual_report(text), **files}))


def millions(findings, *lines, year=-1):
    return [(value := findings.financials[year].line(line)) and value / 10**6 for line in lines]
