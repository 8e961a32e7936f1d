"""What was typed or ticked on a page after it was made: a form's values, and added text."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from surefoot.knowledge.characters import collapse

_WRITTEN = {raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP}
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW | raw.FPDF_ANNOT_FLAG_INVISIBLE
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_HAS_A_BOX_FOR_EACH_CHARACTER, _IS_A_PASSWORD = 1 << 24, 1 << 13


class Field(NamedTuple):
    text: str
    left: float
    bottom: float
    right: float
    top: float


def flattened(pdf: pdfium.PdfDocument, index: int) -> tuple[pdfium.PdfPage, list[Field]]:
    """The page with its annotations as part of its content, and the fields whose value their drawing does not give."""
    page, fields, is_written = pdf[index], [], False
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        is_shown = raw.FPDFAnnot_GetSubtype(annotation) in _WRITTEN and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
        value = _value(pdf.formenv, annotation) if is_shown and pdf.formenv else None
        if value:
            raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
            fields.append(Field(value, box.left, min(box.top, box.bottom), box.right, max(box.top, box.bottom)))
        if is_shown and value is None:
            is_written = True
        else:
            # A highlight would pass for shading, and a note's icon for a picture.
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    if not is_written:
        return page, fields
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return pdf[index], fields


def _value(form: Any, field: Any) -> str | None:
    """A tick may be drawn in any way, a list shows every choice, and a row of boxes parts a number's digits."""
    kind, flags = raw.FPDFAnnot_GetFormFieldType(form, field), raw.FPDFAnnot_GetFormFieldFlags(form, field)
    if kind in _BUTTONS:
        return "☒" if raw.FPDFAnnot_IsChecked(form, field) else "☐"
    if kind == raw.FPDF_FORMFIELD_LISTBOX:
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(form, field, at))
        return ", ".join(_text(partial(raw.FPDFAnnot_GetOptionLabel, form, field, at)) for at in chosen)
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and flags & (_IS_A_PASSWORD | _HAS_A_BOX_FOR_EACH_CHARACTER):
        return "" if flags & _IS_A_PASSWORD else _text(partial(raw.FPDFAnnot_GetFormFieldValue, form, field))
    return None


def _text(get: Callable[[Any, int], int]) -> str:
    buffer = (raw.FPDF_WCHAR * (get(None, 0) // 2 + 1))()
    get(buffer, 2 * len(buffer))
    return collapse(bytes(buffer).decode("utf-16-le", "replace"))
