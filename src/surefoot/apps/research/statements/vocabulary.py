"""The words that accountants use for kinds of rows. Arithmetic says where a row stands, and these say what it is.

Patterns are searched in a `plain` caption.
"""

import re
import unicodedata
from functools import lru_cache

# A class, and the words that put a row in it. The first that matches decides.
Classes = tuple[tuple[str, re.Pattern[str]], ...]


@lru_cache(maxsize=8192)
def plain(caption: str) -> str:
    """In lower case, without punctuation, references to notes, or what brackets add."""
    text = unicodedata.normalize("NFKC", caption).lower().replace("&", " and ")
    text = re.sub(r"\([^()]*\)", " ", text).strip() or text
    text = re.sub(r"^[一二三四五六七八九十]+、|^\d+[.、]|[’']|\b(?:see )?notes? \d\d?\b(?![.%]).*", "", text)
    text = " ".join(re.findall(r"\w+", text))
    return re.sub(r"non (?=controlling|current|interest|operating|redeemable|recourse)", "non", text)


def any_of(words: str) -> re.Pattern[str]:
    """An English word matches from its start, and Chinese anywhere."""
    return re.compile(rf"(?<![a-z])(?:{words})")


def _classes(*rules: tuple[str, str]) -> Classes:
    return tuple((name, any_of(own)) for name, own in rules)


def class_of(caption: str, known: Classes) -> str | None:
    return next((name for name, pattern in known if pattern.search(caption)), None)


TOTAL = re.compile(r"^(?:sub ?)?total\b|[合总小]计$")
NET = any_of("net|less|净")
SUGGESTS_A_TOTAL = any_of(
    r"^$|total|subtotal|net\b|gross|before|after|operating|operations|activities|profit|income|loss|earnings|equity"
    r"|increase|decrease|change|end|closing|[合总小]计|净|利润|总额|余额"
)
DEDUCTED = any_of(
    r"less\b|deduct|treasury|accumulated (?:dep|amor)|allowance|unamortized|^creditors|^减|库存股|累计折旧"
    r"|准备|流出|支出"
)
# These three are searched in the caption as it is printed.
MEMO = re.compile(r"^\W*(?:其中|of which|thereof)|^对联营|^总现金|扣除非经常|^非流动资产处置(?:利得|损失)", re.I)
NUMBERED = re.compile(r"[一二三四五六七八九十]+、")
LEADS_ITS_PARTS = re.compile(r"^[一二三四五六七八九十]+、|净收入|总[收成]|^营业支出|^已赚保费")

_MINORITY = any_of(r"noncontrolling|minority (?:interest|share)|nci\b|(?:stock|shares) of subsidiar|少数股东")
_AROUND_MINORITY = any_of(r"(?:including|before|excluding|inclusive of|after)\b.*(?:controlling|minority)")
REDEEMABLE = any_of("redeemable|mezzanine|temporary equity|subject to (?:possible )?redemption")


def is_minority(caption: str) -> bool:
    return bool(_MINORITY.search(caption)) and not _AROUND_MINORITY.search(caption)


# What each row that a figure may depend on can be. "other" leaves it out, and "unknown" says that words cannot tell.
LIABILITIES = _classes(
    ("unknown", r"^(?:accounts payable|accrued|other liabilit).* and .*(?:debt|borrowing)|debt and other .*liabilit"),
    ("other", r"^(?:accrued|deferred (?!financ|debt|loan)|unearned|reserve|provision|allowance|interest (?!bearing))"),
    ("other", r"向中央银行|^federal funds purchased(?!.*borrowings)"),
    (
        "debt",
        r"debt\b|borrow|loans?\b|notes\b(?! and accounts)|note payable|(?:senior|convertible|term|promissory) note"
        r"|bonds?\b|debenture|commercial paper|lines? of credit|credit lines?|revolv|mortgages?(?: payable|$)"
        r"|floor ?plan"
        r"|(?:credit|liquidity|warehouse|term|funding|financing|secured|bank) facilit|bank overdraft|securiti[sz]ation"
        r"|indebtedness|(?:bank|fhlb) advances|advances from (?:the )?federal|(?:payable|due|owed) to banks"
        r"|(?:secured|nonrecourse|vehicle) financing|unamortized (?:discount|premium|.*issuance)|deferred financing"
        r"|借款|^(?!.*利息).*债券|中期票据|债务证券|短期融资|一年内到期的非流动负债",
    ),
    (
        "unknown",
        r"^advances$|(?<!lease and )financ(?:ial|ing) (?:liabilit|obligation)|interest bearing liabilit|falling due"
        r"|^long term obligations"
        r"|current (?:portion|maturities|installments) of (?:long term|noncurrent) (?:liab|oblig)",
    ),
    (
        "other",
        r"payable|accru|deferred|unearned|tax|lease|pension|retire|benefit|compensation|payroll|salar|wage|employ|other"
        r"|liabilit|provision|reserve|deposit|customer|client|dividend|derivative|advance (?:pay|ticket|bill|receipt)"
        r"|billings|contract|warrant|rebate|incentive|allowance|insurance|claims?\b|policy|premium|restructuring|legal"
        r"|litigation|settle|held for sale|discontinued|regulatory|environment|reclamation|remediation|decommission"
        r"|contingen|commitment|collateral|gift card|loyalty|membership|rent|royalt|creditors|grants?\b|interest\b"
        r"|expenses|credits\b|revenue|checks|drafts|air traffic|frequent flyer|content|program|discount|repurchase"
        r"|securities (?:loaned|sold)|due to (?:affiliate|related|broker)|income\b"
        r"|应[付交]|预[收计提]|负债|准备|递延|存款|存放|拆入|回购|代理|保户|保费",
    ),
)
CURRENT_ASSETS = _classes(
    (
        "other",
        r"(?<!and )restricted|segregated|held for (?:sale|others)|customer|client|escrow|pledged|receivable|衍生",
    ),
    ("cash", r"^(?:total )?cash\b|bank balances|货币资金"),
    (
        "securities",
        r"marketable|short term (?:bank )?(?:invest|deposit|securit)|investment securit|^investments?$|held to maturity"
        r"|(?:time|term) deposits|certificates? of deposit|available for sale|(?:current|temporary) invest"
        r"|(?:debt|equity|treasury|trading) securit|investments? (?:at fair|current|in securit)"
        r"|交易性金融资产|以公允价值计量且其变动计入当期损益的金融资产",
    ),
    ("unknown", r"financial (?:assets|instruments|invest)|investments"),
    (
        "other",
        r"inventor|prepa|other|tax|deferred|contract|suppl|materials?\b|goods|work in|software|fuel|gas\b|parts|crude"
        r"|merchandise|derivative|regulatory|discontinued|deposits?\b|unbilled|costs?\b|allowance|due from|advances"
        r"|loans?\b|debtors|stocks?\b|assets|rights|content|program|accrued|reserve|collateral|funds held|products"
        r"|应收|预付|存货|资产|拆出|备付金|待摊|保证金|贷款",
    ),
)
COSTS = _classes(
    ("other", r"^(?:selling|general|administrative|research)|administrat"),
    (
        "cost_of_revenue",
        r"costs? of (?!capital|financ)|(?:merchandise|product|medical|health care|direct|service) costs|medical expense"
        r"|(?:policyholder|insurance|medical) (?:benefits|claims)|benefits? (?:expense|and claims)",
    ),
    (
        "other",
        r"selling|marketing|advertis|sales and|research|development|technology|engineering|depreciation|amorti[sz]ation"
        r"|impair|restructur|litigation|legal|acquisition|merger|integration|transaction|separation|other|interest"
        r"|financ|tax|gain|loss|pre ?opening|fulfil|pension|equity|goodwill|intangible|foreign|exchange|special"
        r"|severance|provision for (?:credit|doubtful|bad)|bad debt|charges?\b|settlement|fair value|distribution"
        r"|income|sg and a|corporate|extinguish",
    ),
)
INVESTING = _classes(
    (
        "other",
        r"^(?:net )?(?:proceeds|sales?|disposals?|maturit|collection)|business|net of cash|securities|compan(?:y|ies)"
        r"|acquisitions? of .*properties|property acquisitions",
    ),
    (
        "capital_expenditure",
        r"capital (?:expenditure|spending|investment|addition|improvement|and exploration)|propert(?:y|ies)|plant"
        r"|equipment|fixed assets|pp and e|premises|construction|drilling|nuclear fuel|购建固定资产",
    ),
    ("unknown", r"invest\w+ in (?!.*(?:affil|consolidated|equity|venture|subsid|associat|fund|trust|debt|marketable))"),
    (
        "other",
        r"acqui|invest|loans?\b|receivable|other|intangible|software|licen|patent|deposit|collateral|hedg|derivative"
        r"|settle|restricted|affiliate|venture|subsidiar|equity|interest|dividend|maturit|sales?\b|purchases$|months"
        r"|notes?\b|advance|divest|discontinued|insurance|trust|decommission|contribution|funds?\b|cash|proceeds"
        r"|crypto|digital|tax|投资|子公司|其他|贷款|存款",
    ),
)
