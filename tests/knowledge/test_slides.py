from surefoot.knowledge import read_document
from tests.knowledge.office import archive, links, root
from tests.knowledge.samples import texts


def para(text, look=""):
    return f"<a:p><a:pPr>{look}</a:pPr><a:r><a:t>{text}</a:t></a:r></a:p>"


def place(x, y):
    return f'<a:xfrm><a:off x="{x}" y="{y}"/><a:ext cx="100" cy="50"/></a:xfrm>'


def shape(text, at=None, placeholder=""):
    own = f"<p:nvSpPr><p:nvPr>{placeholder and f'<p:ph {placeholder}/>'}</p:nvPr></p:nvSpPr>"
    body = text if text.startswith("<") else para(text)
    return f"<p:sp>{own}<p:spPr>{place(*at) if at else ''}</p:spPr><p:txBody>{body}</p:txBody></p:sp>"


def frame(content):
    return f"<p:graphicFrame><a:graphic><a:graphicData>{content}</a:graphicData></a:graphic></p:graphicFrame>"


def slide(*shapes, attributes=""):
    return root("p:sld", f"<p:cSld><p:spTree>{''.join(shapes)}</p:spTree></p:cSld>", attributes)


def deck(*slides, **linked):
    """The slides' parts are named against their order. `linked` are the parts that the first slide refers to."""
    names = [f"s{len(slides) - at}.xml" for at in range(len(slides))]
    listed = "".join(f'<p:sldId id="9" r:id="{name}"/>' for name in names)
    parts = {
        "presentation.xml": root("p:presentation", f'<p:sldIdLst>{listed}</p:sldIdLst><p:sldSz cx="900" cy="600"/>'),
        "_rels/presentation.xml.rels": links(*(("slide", name) for name in names)),
        f"_rels/{names[0]}.rels": links(("image", "missing.png"), *((kind, kind) for kind in linked)),
        **dict(zip(names, slides, strict=True)),
        **linked,
    }
    return read_document("deck", archive({f"ppt/{name}": content for name, content in parts.items()}))


def test_slides_are_pages_and_titles_head_their_text_and_notes():
    document = deck(
        slide(
            shape("Oil is dear."), shape("Costs", placeholder='type="title"'), shape("1", placeholder='type="sldNum"')
        ),
        slide(shape("Hidden."), attributes='show="0"'),
        slide(shape("Thanks.")),
        notesSlide=slide(shape("Say why.", placeholder='type="body"')),
    )
    assert [(block.page, block.heading, block.text) for block in document.blocks] == [
        (1, "Costs", "Costs"),
        (1, "Costs", "Oil is dear."),
        (1, "Costs", "Say why."),
        (3, "", "Thanks."),
    ]


def test_shapes_are_read_by_their_places():
    group = f"<p:grpSp><p:grpSpPr>{place(500, 60)}</p:grpSpPr>{shape('e', (0, 90))}{shape('d', (0, 0))}</p:grpSp>"
    shapes = [group, shape("c", (500, 0)), shape("b", placeholder='idx="1"'), shape("a", (0, 0)), shape("no", (950, 0))]
    layout = slide(shape("Prompt", (0, 60), 'idx="1"'))
    assert texts(deck(slide(*shapes), slideLayout=layout)) == list("abcde")


def test_numbers_superscripts_and_struck_text_read_as_shown():
    runs = [("", "$45"), ('baseline="30000"', "2"), ('strike="sngStrike"', "50")]
    marked = "".join(f"<a:r><a:rPr {look}/><a:t>{text}</a:t></a:r>" for look, text in runs)
    numbered = para("x", '<a:buAutoNum type="alphaLcParenR" startAt="2"/>')
    assert texts(deck(slide(shape(f"<a:p>{marked}</a:p>{numbered * 2}")))) == ["$45²", "b) x", "c) x"]


def test_tables_and_charts_keep_their_columns():
    def row(*cells):
        return (
            "<a:tr>"
            + "".join(f"<a:tc {own}><a:txBody>{para(text)}</a:txBody></a:tc>" for text, own in cells)
            + "</a:tr>"
        )

    def points(name, kind, *values):
        listed = "".join(f'<c:pt idx="{at}"><c:v>{value}</c:v></c:pt>' for at, value in enumerate(values) if value)
        return f"<c:{name}><c:{kind}Cache><c:formatCode>0%</c:formatCode>{listed}</c:{kind}Cache></c:{name}>"

    rows = row(("", ""), ("In", ""), ("Out", "")) + row(("All", 'gridSpan="2"'), ("no", 'hMerge="1"'), ("4", ""))
    rows += row(("Oil", ""), ("1", ""), ("no", 'vMerge="1"'))
    series = "".join(
        f"<c:ser>{points('tx', 'str', name)}{points('cat', 'str', 'Q1', 'Q2')}{points('val', 'num', *values)}</c:ser>"
        for name, values in {"Oil": [0.1, None], "Tin": [0.3, 0.4]}.items()
    )
    frames = [frame(f"<a:tbl>{rows}</a:tbl>"), frame('<c:chart r:id="chart"/>'), frame('<c:chart r:id="gone"/>')]
    assert texts(deck(slide(*frames), chart=root("c:chartSpace", series))) == [
        "\tIn\tOut\nAll\t\t4\nOil\t1",
        "\tOil\tTin\nQ1\t10%\t30%\nQ2\t\t40%",
    ]
