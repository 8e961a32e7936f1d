"""What a column's codes mean: as a dictionary table, its comment, or the user says."""

import re
from collections import Counter
from collections.abc import Mapping

from surefoot.apps.data.catalogue.dictionary_tables import Dictionary
from surefoot.apps.data.names import singular
from surefoot.apps.data.shape import Column, Field, Json, Labels, Table, code_of

_PART = re.compile(r"[(（\[【]([^()（）\[\]【】]*)[)）\]】]")
_CODE_AND_MARK = re.compile(
    r"""(?:^|(?<=[\s,;，；、:：|/。])|(?<=[\u3400-\u9fff])(?=\d+[:：=]))['"]?
    (?: (?P<marked>-?\d+|[A-Za-z][A-Za-z\d_]*+)['"]?\s*(?:->|=>|[:：=]|代表|表示)(?!\s*-?\w+\s*(?:=|->))
      | (?P<plain>-?\d+|[A-Z])['"]?\s*(?:[-—.、](?!\d)|为|(?<=\d)\s(?=[^\W\d])|(?=[\u3400-\u9fff]))
      | (?P<word>[A-Z][A-Z_]+|[a-z][a-z_]*(?=-))\s?-?(?=[\u3400-\u9fff])
    )\s*""",
    re.VERBOSE,
)
_RUN_TOGETHER = re.compile(r"(?<![\d.])(\d)([\u3400-\u9fff]+)")
_LABEL_THEN_CODE = re.compile(r"([^\W\d]\w*(?: [^\W\d]+)*)\s*[(（:：=]\s*(-?\d+)\s*(?=[)）,;，；、]|\s\D|$)")
# As in "1 to 5 stars", where the figures are amounts.
_NOT_A_LABEL = re.compile(r"(to|or|and|of|through|per|by|in|if|for)$|[到至或和~]$")
_LEADING_IN = re.compile(r"^(means|is|for) ")
_DICTIONARY_KEY = re.compile(r"[A-Za-z]+(?:_\w+)+|(?:(?<=字典)|(?<=dict)|(?<=dictionary))[^\w]*[A-Za-z]\w*", re.ASCII)
# Each table has its own, so a dictionary of this name is some other table's.
_VAGUE = frozenset(map(singular, ["status", "state", "type", "kind", "category", "level", "flag", "状态", "类型"]))
_ZEROS, _TRUTHS = re.compile(r"^0+(?=\d+$)"), {"true": "1", "false": "0"}
_LABEL_CHARS = 40

ByWords = Mapping[tuple[str, ...], Dictionary]


def labels_in_comment(comment: str) -> Labels:
    """From such as "状态（0正常 1停用）", "state: 1 = paid, 2 = sent" or "待付款(0)、已付款(1)"."""
    readings = [_pairs(part) for part in [*_PART.findall(comment), _PART.sub(" ", comment)]]
    # With nothing between them, as in "1男2女", figures are codes only if they count up.
    together = dict(_RUN_TOGETHER.findall(comment))
    readings += [together] if "".join(together) in ("0123456789"[: len(together)], "123456789"[: len(together)]) else []
    readings += [{code: label for label, code in _LABEL_THEN_CODE.findall(comment)}]
    # One pair is a figure in a sentence, such as "3 digits" or "unit: kg".
    sound = [each for each in readings if len(each) > 1 and not any(map(_NOT_A_LABEL.match, each.values()))]
    return max((each for each in sound if not all(map(str.isdigit, each.values()))), key=len, default={})


def _pairs(text: str) -> Labels:
    marks = list(_CODE_AND_MARK.finditer(text))
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    labels = {
        mark[mark.lastgroup or 0]: re.split(r"[,;，；。|\n]|\. ", text[mark.end() : end])[0].strip(" \t、/.'\"")
        for mark, end in zip(marks, ends, strict=False)
    }
    return {code: _LEADING_IN.sub("", label) for code, label in labels.items() if 0 < len(label) <= _LABEL_CHARS}


def translations(
    tables: Mapping[str, Table], dictionaries: Mapping[str, Dictionary], given: Mapping[Field, Labels]
) -> list[Json]:
    by_key = {singular(each.key): each for each in dictionaries.values()}
    # Weaker signs: its title, and its key without the module's prefix, if that is no other's.
    stems = Counter(key[1:] for key in by_key)
    by_hint = {key[1:]: each for key, each in by_key.items() if len(key) > 2 and stems[key[1:]] == 1}
    by_hint |= {singular(each.title): each for each in dictionaries.values()} | by_key
    by_hint = {hint: each for hint, each in by_hint.items() if hint and hint not in _VAGUE}

    def translation(table: Table, column: Column) -> tuple[Labels, str]:
        if (field := Field(table.name, column.name)) in given:
            return given[field], "given"
        if column.origin and (base := tables.get(column.origin[0])) and not base.is_view:
            passed_on = (translation(base, each) for each in base.columns if each.name == column.origin[1])
            if (found := next(passed_on, None)) and found[0]:
                return found
        return _translation(table, column, by_key, by_hint) if column.kind in ("text", "number", "flag") else ({}, "")

    found = []
    for table in tables.values():
        for column in table.columns:
            labels, origin = translation(table, column)
            if labels := _as_stored(labels, column):
                found.append({"table": table.name, "column": column.name, "labels": labels, "origin": origin})
    return found


def _as_stored(labels: Labels, column: Column) -> Labels:
    """A column of numbers holds the code 01 as 1, and a flag holds true as 1."""
    if column.kind == "flag" or column.holds_numbers:
        return {_TRUTHS.get(code.lower(), _ZEROS.sub("", code)): label for code, label in labels.items()}
    return labels


def _translation(table: Table, column: Column, by_key: ByWords, by_hint: ByWords) -> tuple[Labels, str]:
    commented, seen = _as_stored(labels_in_comment(column.comment), column), set(map(code_of, column.samples))
    if seen and not seen & commented.keys():
        commented = {}
    own, owner = singular(column.name), singular(table.bare_name)
    of_table = [owner + own, owner[1:] + own] if owner[1:] else [owner + own]
    # A dictionary that is named for this very column is the application's own word, and is kept up to date.
    named = [*of_table, *map(singular, _DICTIONARY_KEY.findall(column.comment))]
    if sure := next(filter(None, map(by_key.get, named)), None):
        # Some applications store the label itself.
        holds_labels = seen & {*sure.labels.values()} and not seen & sure.labels.keys()
        return ({}, "") if holds_labels else (commented | sure.labels, sure.key)
    if commented:
        # The comment may be older than the dictionary that it was copied from, and lack its later codes.
        def agreement(each: Dictionary) -> int:
            return len(each.labels.items() & commented.items())

        best = max(by_key.values(), key=agreement, default=None)
        if best and agreement(best) > max(2, len(commented) / 2):
            return best.labels | commented, best.key
        # "1 = worst, 5 = best" and "0 = no limit, -1 = closed" explain a few values of an amount.
        return (commented, "comment") if 2 * len(seen & commented.keys()) >= len(seen) else ({}, "")
    hints = [*of_table, own, owner[:1] + own, singular(_PART.sub("", column.comment))]
    likely = filter(None, map(by_hint.get, hints))
    fitting = next((d for d in likely if 4 * len(seen & _as_stored(d.labels, column).keys()) >= 3 * len(seen)), None)
    return (fitting.labels, fitting.key) if fitting else ({}, "")
