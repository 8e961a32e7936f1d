"""What a report lacks, and what to add."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.evidence import Evidence, Text
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, RECENT
from surefoot.apps.research.lines import HEADLINE, LINES
from surefoot.apps.research.report.claims import is_break
from surefoot.apps.research.report.shape import Section
from surefoot.apps.research.statement import KINDS
from surefoot.apps.research.wording import KIND_NAMES, Pair, Voice, lowered, pages

_QUOTED: dict[Section, Pair] = {
    "business": ("business", "业务"),
    "risks": ("risk factors", "风险因素"),
    "management": ("management's discussion", "管理层讨论"),
}


def gaps(evidence: Evidence, analysis: Analysis, quoted: Mapping[Section, Text], say: Voice) -> Iterator[str]:
    yield from _in_figures(analysis, quoted.get("management"), say)
    yield from _in_statements(evidence, analysis, say)
    covered = {section.removesuffix("-interim") for section in quoted}
    if absent := [say(*name) for section, name in _QUOTED.items() if section not in covered]:
        if any(text.kind == "annual" for text in evidence.texts):
            cause = say("nothing quotable was found in the annual report", "年报中未找到可引用的段落")
        else:
            cause = say("no annual report was given", "未提供年报")
        yield say("No passages on {}: {}.", "缺少关于{}的原文：{}。").format(say.listed(absent), cause)
    # The other document may be at hand.
    given = {each.end for each in evidence.statements}
    texts = [replace(text, statements_elsewhere=None) if text.period in given else text for text in evidence.texts]
    yield from unread(texts, say)
    if not evidence.has_filing_history:
        yield say(
            "No list of filings, so late filings, withdrawn statements and auditor changes may go unseen.",
            "没有公告列表，延期披露、会计差错更正和更换审计机构可能未被发现。",
        )
    if evidence.may_hold_revisions:
        yield say(
            "Tables were cut at the day asked for, but their vendor may have revised the earlier periods since.",
            "数据表已截至指定日期，但数据商可能在此后修订过往期数值。",
        )


def _in_figures(analysis: Analysis, discussion: Text | None, say: Voice) -> Iterator[str]:
    if not analysis.years:
        yield say(
            "No annual figures, so no metrics and no signals from them. Add company facts, a table of statements, "
            "or an annual report with its consolidated statements.",
            "没有年度财务数据，因此没有相应的指标与信号。请补充财务报表，或含合并报表的年报。",
        )
        return
    year = analysis.years[-1]
    name = say.year(year.fiscal_year)
    if absent := [say.line(line).lower() for line in HEADLINE if line not in year.figures]:
        text = say("{} lacks {}. Metrics and signals that need them are absent.", "{}缺少{}，相关指标与信号未计算。")
        yield text.format(name.capitalize(), say.listed(absent))
    if discussion and discussion.period and year.end - discussion.period > CALENDAR_DRIFT:
        yield say(
            "The annual report for {} was not read, so the quotations are older than the figures: "
            "they are from the year ended {}.",
            "未提供{}的年报，引文早于财务数据，取自截至{}的年度。",
        ).format(name, say.day(discussion.period))
    for prior, later in pairwise(analysis.years):
        if is_break(later, prior) and year.end - later.end < RECENT:
            yield say(
                "Revenue multiplied in {}. Earlier years may be another business, as before a reverse merger.",
                "{}营业收入成倍跃升，此前年度可能属于另一主体（如借壳上市前的壳公司），不宜比较。",
            ).format(say.year(later.fiscal_year))


def _in_statements(evidence: Evidence, analysis: Analysis, say: Voice) -> Iterator[str]:
    """Of the latest year and since."""
    year = analysis.years[-1] if analysis.years else None
    periods = {period.end: period for period in (*analysis.years[-1:], *(each.current for each in analysis.interims))}
    recent = [each for each in evidence.statements if year is None or each.end >= year.end]
    for each in recent:
        where = say("the {} in {}", "{1} 的{0}").format(lowered(say(*KIND_NAMES[each.kind])), each.document)
        period = periods.get(each.end)
        is_covered = any(other.foots and other.kind == each.kind and other.end >= each.end for other in recent)
        if not each.foots and not each.is_exported and not is_covered:
            broken = next((row.caption for row in each.rows if row.is_broken), None)
            at = say(' at "{}"', "（“{}”）").format(broken) if broken else ""
            text = say(
                "The rows of {} do not add up{}, so only its named totals were read, and nothing is derived from it.",
                "{}各行加总不符{}，仅读取其中名称明确的合计数，未据此推算其他数据。",
            )
            yield text.format(where, at)
        for line, rows in each.doubts.items():
            if (analysis.sector == "general" or line == "debt") and (period is None or line not in period.figures):
                text = say("No {}: {} has a row that could not be classified, {}.", "未给出{}：{}有无法归类的行，{}。")
                captions = say.listed(f"“{each.rows[at].caption}”" for at in rows)
                yield text.format(lowered(say.line(line)), where, captions)
        for row, own in each.proposed.items():
            name = lowered(say.line(own)) if own in LINES else say("none of the lines that are derived", "其他项目")
            text = say("A model, and no rule, classified “{}” in {}: as {}.", "{1}中的“{0}”由模型归类为{2}。")
            yield text.format(each.rows[row].caption, where, name)
    if year is None:
        return
    kinds = {each.kind for each in evidence.statements if any(span.end == year.end for span in each.periods)}
    for name in (text.document for text in evidence.texts if text.kind == "annual" and text.period == year.end):
        if absent := [lowered(say(*KIND_NAMES[kind])) for kind in KINDS if kind not in kinds and kinds]:
            yield say("{} gave no {}.", "未能从 {} 读出{}。").format(name, say.listed(absent))
    is_proved = any(each.kind == "balance" and each.foots for each in recent)
    if analysis.sector == "general" and "debt" not in year.figures and "total_assets" in year.figures and not is_proved:
        yield say(
            "No debt, since only a balance sheet that adds up shows that no borrowing is missed. Add the "
            "annual report.",
            "未给出有息负债：只有加总相符的资产负债表才能证明没有遗漏借款，请补充年报。",
        )


def unread(texts: Sequence[Text], say: Voice) -> Iterator[str]:
    for text in texts:
        if elsewhere := text.statements_elsewhere:
            told = say(
                "The statements of {} are in another document, which is usually its Exhibit 13. Add that. It "
                "says: “{}”",
                "{} 的财务报表在另一份文件中（通常为其附件13），请补充该文件。原文：“{}”",
            )
            yield told.format(text.document, elsewhere.quote)
        if numbers := text.scanned_pages:
            where = f"{'pages' if len(numbers) > 1 else 'page'} {pages(numbers)} of {text.document}"
            yield say(
                f"Scans or pictures were not read: {where}. Run the file through OCR.",
                f"{text.document} 第{pages(numbers)}页为扫描件或图片，未读取。",
            )
        if text.is_cut_short:
            yield say(
                f"{text.document} stops before its end, so the rest of it was not read. Download it again.",
                f"{text.document} 不完整，其余部分未读取，请重新下载。",
            )
