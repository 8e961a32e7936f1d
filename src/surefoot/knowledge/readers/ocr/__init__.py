"""Recognises the text in scans and pictures. It needs the `ocr` extra."""
