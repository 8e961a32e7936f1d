"""Builds small invented documents."""

from surefoot.knowledge import Block, Document, read_document

PAGE_BREAK = '<hr style="page-break-after:always"/>'
PROSE = "<p>We make lanterns and sell them to harbours around the world.</p>"


def html(*pages: str, name: str = "filing") -> Document:
    return read_document(name, f"<html><body>{PAGE_BREAK.join(pages)}</body></html>".encode())


def table(*rows: list[str]) -> str:
    return "<table>" + "".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in rows) + "</table>"


def bold(text: str) -> str:
    return f'<div><span style="font-weight:700">{text}</span></div>'


def document(*blocks: Block) -> Document:
    return Document("made", "hash", "Made", {}, blocks)


def texts(source: Document) -> list[str]:
    return [block.text for block in source.blocks]


def line(y: int, text: str, *, x: int = 72, heavy: bool = False, size: int = 10) -> str:
    return f"BT /{'B' if heavy else 'R'} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def picture(width: int, height: int, *, y: int = 0) -> str:
    return f"q {width} 0 0 {height} 0 {y} cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q\n"


def pdf(*pages: str, trailer: str = "", page: str = "", catalog: str = "", more: tuple[str, ...] = ()) -> bytes:
    """A PDF with these content streams, in Helvetica. The objects in `more` follow the pages'."""
    fonts = "/R<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>/B<</Type/Font/Subtype/Type1/BaseFont/Helvetica-Bold>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for content in pages:
        own = f"/MediaBox[0 0 612 792]/Resources<</Font<<{fonts}>>>>/Contents {len(objects) + 2} 0 R"
        objects += [
            f"<</Type/Page/Parent 2 0 R{own}{page}>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    objects += more
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, source in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{source}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF"
    return (body + index + end).encode("ascii")
