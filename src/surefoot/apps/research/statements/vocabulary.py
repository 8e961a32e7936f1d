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
    text = re.sub(r"^[一二三四五六七八九十]+、|^\d+[.、]|[’']|\bnotes? \d.*", "", text)
    return re.sub(
        r"non (?=controlling|current|interest|operating|redeemable)", "non", " ".join(re.findall(r"\w+", text))
    )


def any_of(words: str) -> re.Pattern[str]:
    """An English word matches from its start, and Chinese anywhere."""
    return re.compile(rf"(?<![a-z])(?:{words})")


def classes(**words: str) -> Classes:
    return tuple((name, any_of(own)) for name, own in words.items())


def class_of(caption: str, known: Classes) -> str | None:
    return next((name for name, pattern in known if pattern.search(caption)), None)


TOTAL = re.compile(r"^(?:sub ?)?total\b|[合总小]计$")
NET = any_of("net|less|净")
SUGGESTS_A_TOTAL = any_of(
    r"^$|total|subtotal|net\b|gross|before|after|operating|operations|activities|profit|income|loss|earnings|equity"
    r"|increase|decrease|change|end|closing|[合总小]计|净|利润|总额|余额"
)
DEDUCTED = any_of(r"less\b|deduct|treasury|accumulated (?:dep|amor)|allowance|^减|库存股|累计折旧|准备|流出|支出")
# These three are searched in the caption as it is printed.
MEMO = re.compile(r"^\W*(?:其中|of which|thereof)|^对联营|^总现金|扣除非经常|^非流动资产处置(?:利得|损失)", re.I)
NUMBERED = re.compile(r"[一二三四五六七八九十]+、")
LEADS_ITS_PARTS = re.compile(r"^[一二三四五六七八九十]+、|净收入|总[收成]|^营业支出")

_MINORITY = any_of(r"noncontrolling|minority (?:interest|share)|少数股东")
_AROUND_MINORITY = any_of(r"(?:including|before|excluding|inclusive of|after)\b.*(?:controlling|minority)")
REDEEMABLE = any_of("redeemable|mezzanine|temporary equity|subject to (?:possible )?redemption")


def is_minority(caption: str) -> bool:
    return bool(_MINORITY.search(caption)) and not _AROUND_MINORITY.search(caption)


_BORROWING = (
    r"debt|borrow|loans?\b|notes? payable|(?:senior|convertible|term|secured|unsecured|subordinated|promissory) notes?"
    r"|bonds?\b|debenture|commercial paper|facility|facilities$|lines? of credit|credit lines?|revolv"
    r"|mortgage|bank overdraft"
    r"|securiti[sz]ation|indebtedness|(?:bank|fhlb) advances|advances from (?:the )?federal"
    r"|(?:secured|nonrecourse|floor ?plan|vehicle) financing|^notes$"
)
# What each row that a figure may depend on can be. "other" is always the class that leaves it out.
LIABILITIES = classes(
    other=r"^(?:accrued )?interest (?:payable|on|accrued)|^accrued interest|向中央银行",
    debt=rf"{_BORROWING}|借款|应付(?:短期)?债券|债务证券|短期融资|一年内到期的非流动负债",
) + classes(
    unknown=r"^advances$|(?<!lease and )financ(?:ial|ing) (?:liabilit|obligation)|interest bearing liabilit"
    r"|long term obligations"
    r"|current (?:portion|maturities|installments) of (?:long term|noncurrent) (?:liabilit|obligation)",
    other=r"payable|accru|deferred|unearned|tax|lease|pension|retire|benefit|compensation|payroll|salar|wage|employ"
    r"|other|liabilit|provision|reserve|deposit|customer|client|dividend|derivative"
    r"|advance (?:pay|ticket|bill|receipt)|billings|contract"
    r"|warrant|rebate|incentive|allowance|insurance|claims?\b|policy|premium|restructuring|litigation|legal|settle"
    r"|held for sale|discontinued|regulatory|environment|reclamation|remediation|decommission|contingen|commitment"
    r"|collateral|gift card|loyalty|membership|rent|royalt|creditors|grants?\b|interest\b|expenses|credits\b|revenue"
    r"|checks|drafts|air traffic|frequent flyer|content|program|discount|应[付交]|预[收计提]|负债|准备|递延|存款|存放"
    r"|拆入|回购|代理|保户|保费",
)
CURRENT_ASSETS = classes(
    other=r"^restricted|segregated|held for (?:customers|clients|sale)|customer|client|escrow|pledged|receivable|衍生",
    cash=r"^(?:total )?cash\b|bank balances|货币资金",
    securities=r"marketable|short term (?:bank )?(?:invest|deposit|securit)|investment securit|^investments?$"
    r"|(?:time|term) deposits|certificates? of deposit|available for sale|trading securit|(?:current|temporary) invest"
    r"|(?:debt|equity|treasury) securit|held to maturity|investments? (?:at fair|current|in securit)|交易性金融资产"
    r"|以公允价值计量且其变动计入当期损益的金融资产",
) + classes(
    unknown=r"financial (?:assets|instruments|invest)|investments",
    other=r"inventor|prepa|other|tax|deferred|contract|suppl|materials?\b|goods|work in|software|fuel|gas\b"
    r"|parts|merchandise"
    r"|derivative|regulatory|restricted|discontinued|deposits?\b|unbilled|costs?\b|allowance|due from|advances|loans?\b"
    r"|debtors|stocks?\b|assets|rights|content|program|accrued|reserve|collateral|funds held|products|应收"
    r"|预付|存货|资产"
    r"|拆出|备付金|待摊|保证金|贷款",
)
COSTS = classes(
    other=r"^(?:selling|general|administrative|research)|administrat",
    cost_of_revenue=r"costs? of (?!capital|financ)|(?:merchandise|product|medical|health care|direct|service) costs"
    r"|(?:policyholder|insurance|medical) (?:benefits|claims)|benefits? (?:expense|and claims)|medical expense",
) + classes(
    other=r"selling|marketing|advertis|sales and|research|development|technology|engineering|depreciation|amortization"
    r"|amortisation|impair|restructur|litigation|legal|acquisition|merger|integration|transaction|separation|other"
    r"|interest|financ|tax|gain|loss|pre ?opening|fulfil|pension|equity|goodwill|intangible|foreign|exchange|special"
    r"|severance|provision for (?:credit|doubtful|bad)|bad debt|charges?\b|settlement|fair value|distribution|income"
    r"|sg and a|corporate|extinguish",
)
INVESTING = classes(
    other=r"^(?:net )?(?:proceeds|sales?|disposals?|maturit|collection)|business|net of cash|securities",
    capital_expenditure=r"capital (?:expenditure|spending|investment|addition|improvement)|propert(?:y|ies)|plant"
    r"|equipment|fixed assets|pp and e|premises|construction|tangible fixed|购建固定资产",
) + classes(
    other=r"acqui|invest|loans?\b|receivable|other|intangible|software|licen|patent|deposit|collateral|hedg|derivative"
    r"|settle|restricted|affiliate|venture|subsidiar|equity|interest|dividend|maturit|sales?\b|purchases$|months|notes?\b"
    r"|advance|divest|discontinued|insurance|trust|decommission|contribution|funds?\b|cash|proceeds|crypto|digital|tax",
)
