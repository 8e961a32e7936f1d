"""What each format's reader gives, and the limits that they share."""

import io
import zipfile

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.sources.sheets import MAX_CELLS

# Twice what a sheet at the limit of cells takes. The parts are unpacked in memory.
MAX_UNPACKED_BYTES = 400 * 1024 * 1024

# A row and a column, both from 0, and the value there.
Cell = tuple[int, int, object]


def too_many_cells(sheet: str) -> UnusableFile:
    return UnusableFile(f'sheet "{sheet}" is past the limit of {MAX_CELLS:,} cells')


def open_archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise UnusableFile(f"a spreadsheet that unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    return archive
