"""What a report lacks, and what to add."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.evidence import Evidence, Text
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, RECENT
from surefoot.apps.research.lines import HEADLINE
from surefoot.apps.research.report.claims import is_break
from surefoot.apps.research.report.shape import Section
from surefoot.apps.research.wording import Pair, Voice, pages

_QUOTED: dict[Section, Pair] = {
    "business": ("business", "业务"),
    "risks": ("risk factors", "风险因素"),
    "management": ("management's discussion", "管理层讨论"),
}


def gaps(evidence: Evidence, analysis: Analysis, quoted: Mapping[Section, Text], say: Voice) -> Iterator[str]:
    yield from _in_figures(analysis, quoted.get("management"), say)
    covered = {section.removesuffix("-interim") for section in quoted}
    if absent := [say(*name) for section, name in _QUOTED.items() if section not in covered]:
        if any(text.kind == "annual" for text in evidence.texts):
            cause = say("nothing quotable was found in the annual report", "年报中未找到可引用的段落")
        else:
            cause = say("no annual report was given", "未提供年报")
        yield say("No passages on {}: {}.", "缺少关于{}的原文：{}。").format(say.listed(absent), cause)
    yield from unread(evidence.texts, say)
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


def unread(texts: Sequence[Text], say: Voice) -> Iterator[str]:
    for text in texts:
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
