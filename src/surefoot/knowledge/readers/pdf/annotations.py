"""What was typed or ticked on a page after it was made: a form's values, and added text."""

from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_WRITTEN = {raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP}
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW | raw.FPDF_ANNOT_FLAG_INVISIBLE
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


class TickBox(NamedTuple):
    is_ticked: bool
    left: float
    bottom: float
    right: float
    top: float


def flattened(pdf: pdfium.PdfDocument, index: int) -> tuple[pdfium.PdfPage, list[TickBox]]:
    """The page with its annotations as part of its content. A tick may be drawn in any way, so the boxes are listed."""
    page, boxes, is_written = pdf[index], [], False
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        kind, is_shown = raw.FPDFAnnot_GetSubtype(annotation), not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
        field = raw.FPDFAnnot_GetFormFieldType(pdf.formenv, annotation) if pdf.formenv else None
        if is_shown and field in _BUTTONS:
            raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
            is_ticked = bool(raw.FPDFAnnot_IsChecked(pdf.formenv, annotation))
            boxes.append(TickBox(is_ticked, box.left, min(box.top, box.bottom), box.right, max(box.top, box.bottom)))
        if is_shown and field not in _BUTTONS and kind in _WRITTEN:
            is_written = True
        else:
            # A highlight would pass for shading, and a note's icon for a picture.
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    if not is_written:
        return page, boxes
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return pdf[index], boxes
