"""Which line a caption stands for: in a Chinese statement, in a vendor's table, or in the plain table."""

import re
import unicodedata
from functools import lru_cache

from surefoot.apps.research.lines import LINES
from surefoot.apps.research.sources.eastmoney import TEMPLATES

# In order of preference. Spellings that `_bare` makes alike are listed once.
_CHINESE = {
    "revenue": ("营业收入", "营业收入合计"),
    "total_revenue": ("营业总收入",),
    "net_interest_income": ("利息净收入", "净利息收入"),
    "noninterest_expense": ("业务及管理费", "业务及管理费用"),
    "credit_losses": ("信用减值损失",),
    "cost_of_revenue": ("营业成本",),
    "selling_expense": ("销售费用",),
    "administrative_expense": ("管理费用",),
    "research_expense": ("研发费用",),
    "operating_income": ("营业利润",),
    "interest_expense": ("利息费用",),
    "pretax_income": ("利润总额", "税前利润"),
    "income_tax": ("所得税费用", "所得税"),
    "group_income": ("净利润",),
    "minority_income": ("少数股东损益", "归属于少数股东的净利润"),
    "net_income": (
        "归属于母公司股东的净利润",
        "归属于母公司的净利润",
        "归母净利润",
        "净利润归属于母公司股东",
        "归属于母公司股东",
        "母公司股东的净利润",
        "归属于母公司普通股股东的净利润",
    ),
    "recurring_income": (
        "归属于母公司股东的扣除非经常性损益的净利润",
        "归属于母公司股东的扣除非经常性损益后的净利润",
        "扣除非经常性损益后归属于母公司股东的净利润",
        "扣除非经常性损益后的净利润",
        "扣除非经常性损益后的利润",
        "扣非净利润",
    ),
    "premiums": ("保险服务收入", "已赚保费"),
    "claims": ("保险服务费用",),
    "commissions": ("手续费及佣金净收入",),
    "basic_eps": ("基本每股收益",),
    "sales_per_share": ("每股营业收入",),
    "diluted_eps": ("稀释每股收益", "基本和稀释每股收益"),
    "operating_cash_flow": ("经营活动产生的现金流量净额", "经营现金流量净额", "经营活动现金流量净额"),
    "investing_cash_flow": ("投资活动产生的现金流量净额",),
    "financing_cash_flow": ("筹资活动产生的现金流量净额",),
    "operating_inflow": ("经营活动现金流入小计",),
    "capital_expenditure": ("购建固定资产、无形资产和其他长期资产支付的现金",),
    "depreciation": (
        "固定资产折旧、油气资产折耗、生产性生物资产折旧",
        "固定资产折旧、油气资产折耗、生产性物资折旧",
    ),
    "cash": ("货币资金",),
    "securities": ("交易性金融资产",),
    "receivables": ("应收账款",),
    "inventory": ("存货",),
    "current_assets": ("流动资产合计",),
    "loans": ("发放贷款和垫款", "客户贷款及垫款", "贷款和垫款"),
    "fixed_assets": ("固定资产", "固定资产净额", "固定资产合计"),
    "goodwill": ("商誉",),
    "total_assets": ("资产总计", "总资产"),
    "payables": ("应付账款",),
    "short_term_debt": ("短期借款",),
    "maturing_debt": ("一年内到期的非流动负债",),
    "long_term_debt": ("长期借款",),
    "bonds": ("应付债券",),
    "deposits": ("吸收存款", "客户存款", "吸收存款及同业存放"),
    "client_payables": ("代理买卖证券款",),
    "current_liabilities": ("流动负债合计",),
    "total_liabilities": ("负债合计", "总负债"),
    "share_capital": ("股本", "实收资本"),
    "preferred_equity": ("其他权益工具",),
    "retained_earnings": ("未分配利润",),
    "equity": (
        "归属于母公司股东权益合计",
        "归属于母公司股东的权益",
        "归属于母公司股东的净资产",
        "归属于母公司股东的股东权益",
    ),
    "minority_interest": ("少数股东权益",),
    "group_equity": ("股东权益合计",),
    "liabilities_and_equity": ("负债和股东权益总计",),
    "net_interest_margin": ("净息差", "净利息收益率"),
    "bad_loan_ratio": ("不良贷款率",),
    "provision_coverage": ("拨备覆盖率",),
    "core_capital_ratio": ("核心一级资本充足率",),
}

SCALES = {
    **{"万亿": 12, "十亿": 9, "亿": 8, "千万": 7, "百万": 6, "万": 4, "千": 3},
    **{"trillion": 12, "billion": 9, "million": 6, "thousand": 3, "bn": 9, "mn": 6},
}
_UNIT = re.compile(rf"({'|'.join(SCALES)})(?:s?\b|美?元|股)|(?<![一-鿿])元|人民币元|\b(?:units?|ones)\b", re.I)
_NUMBERING = re.compile(r"^[*—–-]?(?:[一二三四五六七八九十]+、|\d+[.、])?(?:(?:其中|加|减):)?")
_ALIKE = (
    (r"所有者", "股东"),
    (r"本行|本公司|上市公司", "母公司"),
    (r"总计|总额$", "合计"),
    (r"[和与]", "及"),
    (r"/?使用|/?产生", "产生"),
    (r"(产生)+", "产生"),
    (r"帐", "账"),
    (r"[于的所、,:/—–-]", ""),
)


def _bare(caption: str) -> str:
    text = re.sub(r"\s", "", unicodedata.normalize("NFKC", caption))
    text = _NUMBERING.sub("", re.sub(r"\([^()]*(\)|$)", "", text))
    for pattern, replacement in _ALIKE:
        text = re.sub(pattern, replacement, text)
    return text


_OF_CHINESE = {_bare(name): (line, rank) for line, names in _CHINESE.items() for rank, name in enumerate(names)}


def plain_name(caption: str) -> str:
    """ "Net income (millions)", "netIncome" and "NET_INCOME" come down to "netincome"."""
    return re.sub(r"[(（].*?([)）]|$)|[\W_]", "", caption).lower()


_OF_PLAIN = {plain_name(name): line for line, each in LINES.items() for name in (line, each.english)}


# Eastmoney's MINORITY_INTEREST is a share of profit, unlike the plain table's, so a table has one set of names.
_OF_EASTMONEY = {
    plain_name(name): _OF_CHINESE[_bare(caption)][0]
    for template in TEMPLATES
    for name, caption in template.items()
    if _bare(caption) in _OF_CHINESE
}


def is_eastmoney(header: list[str]) -> bool:
    names = set(map(plain_name, header))
    return "reportdate" in names and bool(names & ({"secucode", *_OF_EASTMONEY} - _OF_PLAIN.keys()))


@lru_cache(maxsize=4096)
def chinese_line(caption: str) -> tuple[str, int] | None:
    """The line, and the caption's rank among its names."""
    return _OF_CHINESE.get(_bare(caption)) if len(caption) < 80 else None


@lru_cache(maxsize=4096)
def table_line(caption: str, of_eastmoney: bool) -> tuple[str, int] | None:
    line = (_OF_EASTMONEY if of_eastmoney else _OF_PLAIN).get(plain_name(caption))
    return (line, 0) if line else chinese_line(caption)


def stated_scale(text: str) -> int | None:
    """The power of ten in "单位：万元", "(亿元)" or "in millions"."""
    found = _UNIT.search(text)
    return None if found is None else SCALES.get((found[1] or "").lower(), 0)
