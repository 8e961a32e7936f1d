"""Style sheets: which declarations apply to an element. Only those that change what is read are kept."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# A selector is tried against this many ancestors, and an element against this many rules for each of its names.
_ANCESTORS, _RULES = 32, 64

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
# These never go back, since keeping the way back through an embedded font takes 150 bytes for each of its own.
_TOKEN = re.compile(r"""(?:[^{}"']++|"[^"\n]*+"|'[^'\n]*+'|["'])++|[{}]""")
_DECLARATION = re.compile(r"""(?<![\w-])([\w-]++)\s*+:((?:[^;"']++|"[^"]*+"|'[^']*+'|["'])*+)""")
_READ = re.compile(
    r"display|visibility|opacity|position|top|bottom|left|clip.*|overflow|(?:max-)?height|vertical-align|content|float"
    r"|font(?:-weight|-style|-size|-family|-variant-position)?|text-decoration(?:-line)?|list-style(?:-type)?"
    r"|(?:page-)?break-(?:before|after)|(?:padding|margin)-(?:left|right)|white-space"
    r"|animation(?:-name)?|transform|text-indent"
)
_SIMPLE = re.compile(r"""[.#]?(?:[\w-]|\\.)+|\*|\[[\w-]+(?:=["']?[^\]"']*["']?)?\]""")
_PSEUDO = re.compile(r"(?<!\\):[\w-]+(?:\([^()]*\))?|\[[\w-]+[~|^$*]=[^\]]*\]")
_GENERATED = re.compile(r"::?(before|after)$")
_ALWAYS = re.compile(r"@layer\b.*|@media\s*(?:all|screen\s*,\s*print|print\s*,\s*screen)?\s*", re.I | re.S)


class Node(NamedTuple):
    tag: str
    attributes: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class _Rule:
    # From the element outwards: what it must match, and whether it must be the parent of the one before.
    steps: tuple[tuple[tuple[str, ...], bool], ...]
    rank: tuple[int, int, int, int]
    css: str


def declarations(css: str) -> dict[str, str]:
    """The value that wins for each property."""
    found = [(name.lower(), value.partition("!")) for name, value in _DECLARATION.findall(_COMMENT.sub("", css))]
    ordered = sorted(found, key=lambda each: "important" in each[1][2].lower())
    return {name: value[0].strip() for name, value in ordered}


class StyleSheet:
    def __init__(self) -> None:
        self._rules: defaultdict[str, list[_Rule]] = defaultdict(list)
        self._count = 0

    def add(self, source: str, media: str) -> None:
        for selectors, css, is_certain in _rules(f"@media {media}{{{source}}}"):
            kept = [(name.lower(), value) for name, value in _DECLARATION.findall(css) if _READ.fullmatch(name.lower())]
            for selector in selectors.split(",") if kept else ():
                self._add(selector.strip(), kept, is_certain)

    def _add(self, selector: str, kept: list[tuple[str, str]], is_certain: bool) -> None:
        if generated := _GENERATED.search(selector):
            selector = selector[: generated.start()]
            kept = [(generated[1], value) for name, value in kept if name == "content"]
        if "::" in selector:
            return
        plain = re.split("[+~]", _PSEUDO.sub("", selector))[-1]
        if not is_certain or plain != selector:
            kept = list(_revealing(kept))
        steps, is_parent = [], False
        for part in reversed(plain.replace(">", " > ").split()):
            if part != ">":
                if _SIMPLE.sub("", part):
                    return
                steps.append((tuple(each.replace("\\", "") for each in _SIMPLE.findall(part)), is_parent))
            is_parent = part == ">"
        if steps and kept:
            self._count += 1
            firsts = [simple[0] for simples, _ in steps for simple in simples]
            classes = firsts.count(".") + firsts.count("[") + selector.count(":") - selector.count("\\:")
            rank = (firsts.count("#"), classes, sum(map(str.isalpha, firsts)), self._count)
            key = max(steps[0][0], key=lambda simple: (simple[0] in "#.", simple[0] != "["))
            rule = _Rule(tuple(steps), rank, ";".join(f"{name}:{value}" for name, value in kept))
            self._rules["*" if key[0] == "[" else key if key[0] in "#." else key.lower()].append(rule)

    def css(self, path: Sequence[Node]) -> str:
        """The declarations for the last element of `path`, weakest first."""
        if not self._rules:
            return ""
        tag, attributes = path[-1]
        keys = ["*", tag, f"#{attributes.get('id')}", *(f".{name}" for name in attributes.get("class", "").split())]
        rules = [rule for key in keys for rule in self._rules.get(key, ())[-_RULES:] if _applies(rule, path)]
        return ";".join(rule.css for rule in sorted(rules, key=lambda rule: rule.rank))


def _rules(source: str) -> Iterator[tuple[str, str, bool]]:
    """Each rule's selectors and declarations, and whether it holds for every medium."""
    # What opened each block, and whether everything around the block always holds.
    blocks: list[tuple[str, bool]] = []
    text = ""
    for token in _TOKEN.findall(_COMMENT.sub("", source)):
        if token == "{":
            is_certain = not blocks or (blocks[-1][1] and _ALWAYS.fullmatch(blocks[-1][0]) is not None)
            blocks.append((text.rpartition(";")[2].strip(), is_certain))
        elif token == "}" and blocks:
            selectors, is_certain = blocks.pop()
            if not selectors.startswith("@"):
                yield selectors, text, is_certain
        text = "" if token in "{}" else token


def _revealing(kept: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """What is taken from a rule that holds only sometimes. Text that is shown on screen or on paper is read."""
    for name, value in kept:
        if "break-" in name:
            yield name, value
        elif name in ("display", "visibility", "opacity") and not re.match(
            r"\s*(?:none|hidden|collapse|0(?!\.))", value
        ):
            yield name, "revert" + "!important" * ("!" in value)


def _applies(rule: _Rule, path: Sequence[Node]) -> bool:
    places = [len(path)]
    for number, (simples, is_parent) in enumerate(rule.steps):
        near = [at - 1 for at in places if at] if is_parent or not number else range(max(places))[-_ANCESTORS:]
        places = [at for at in near if all(_matches(simple, path[at]) for simple in simples)]
        if not places:
            return False
    return True


def _matches(simple: str, node: Node) -> bool:
    match simple[0]:
        case ".":
            return simple[1:] in node.attributes.get("class", "").split()
        case "#":
            return simple[1:] == node.attributes.get("id")
        case "[":
            name, equals, value = simple[1:-1].partition("=")
            return node.attributes.get(name) == value.strip("\"'") if equals else name in node.attributes
    return simple == "*" or simple.lower() == node.tag
