"""Builds small Office files from their XML."""

import io
import zipfile

BASE = "http://schemas.openxmlformats.org"
SPACES = {
    "w": "wordprocessingml/2006/main",
    "r": "officeDocument/2006/relationships",
    "m": "officeDocument/2006/math",
    "a": "drawingml/2006/main",
    "c": "drawingml/2006/chart",
    "p": "presentationml/2006/main",
    "mc": "markup-compatibility/2006",
}
DECLARED = " ".join(f'xmlns:{prefix}="{BASE}/{path}"' for prefix, path in SPACES.items())


def archive(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as zipped:
        for name, content in parts.items():
            zipped.writestr(name, content)
    return saved.getvalue()


def root(name, content, attributes=""):
    return f"<{name} {DECLARED} {attributes}>{content}</{name}>"


def links(*targets):
    """Each is a kind and a target, which is also the link's id."""
    each = (f'<Relationship Id="{to}" Type="{BASE}/{kind}" Target="{to}"/>' for kind, to in targets)
    return f"<Relationships>{''.join(each)}</Relationships>"


def word(body, **parts):
    """`parts` gives the content of such parts as `styles` and `footnotes`."""
    return {
        "_rels/.rels": links(("officeDocument", "word/document.xml")),
        "word/document.xml": root("w:document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": links(*((name, f"{name}.xml") for name in parts)),
        **{f"word/{name}.xml": root(f"w:{name}", content) for name, content in parts.items()},
    }
