"""Finds the files under the paths given, and names their documents."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from surefoot import PermanentError
from surefoot.knowledge.characters import storable

# Past this, the path is more likely a whole disk than a library.
MAX_FILES = 100_000
# In a folder only these are read. A file that is named is read whatever it is called.
SUFFIXES = (
    *(".pdf", ".html", ".htm", ".xhtml", ".md", ".markdown", ".txt", ".text", ".rst"),
    *(".docx", ".docm", ".dotx", ".dotm", ".pptx", ".pptm", ".ppsx", ".potx"),
    *(".xlsx", ".xlsm", ".xltx", ".xls", ".ods", ".csv", ".tsv"),
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp"),
)
# Hidden files, and the lock files that Office leaves beside an open document.
_HIDDEN = (".", "~$")


def find_files(paths: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those of other types."""
    wanted: dict[Path, bool] = {}
    for given in paths:
        path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100 (a link keeps its own name)
        if not path.exists():
            raise PermanentError(f"There is no file or folder {given}.")
        for file in _under(path) if path.is_dir() else [path]:
            wanted[file] = wanted.get(file) or file == path or file.suffix.lower() in SUFFIXES
            if len(wanted) > MAX_FILES:
                raise PermanentError(f"There are more than {MAX_FILES:,} files in {given}. Add its folders one by one.")
    return [file for file in wanted if wanted[file]], [file for file in wanted if not wanted[file]]


def _under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise PermanentError(f"Cannot list {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith(_HIDDEN))


def name_documents(files: list[Path], known: Mapping[str | None, str]) -> dict[Path, str]:
    """Name each file, adding as many of its folders as make it unique. `known` maps paths to their earlier names."""
    names = {file: known[source] for file in files if (source := storable(str(file))) in known}
    unnamed, depth = [file for file in files if file not in names], 1
    while unnamed:
        tails = {file: storable(str(Path(*file.parts[-depth:]))) for file in unnamed}
        uses = Counter([*names.values(), *tails.values()])
        names |= {file: tail for file, tail in tails.items() if uses[tail] == 1 or depth > len(file.parts)}
        unnamed, depth = [file for file in unnamed if file not in names], depth + 1
    return names
