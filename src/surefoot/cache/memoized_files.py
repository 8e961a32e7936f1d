"""The files that this process may be holding in memory, so that a step uses their text without opening them."""

from collections.abc import Collection
from pathlib import Path
from types import CodeType, FrameType

from surefoot.cache.files import Use, digest
from surefoot.cache.memos import library_memoizes
from surefoot.cache.ownership import is_library_file, package_of

# Past this many, a file that a step's argument names counts only for the calls that name it.
_MOST_SHARED_INPUTS = 100
# Every entry lists the shared files, and every look-up reads them.
MOST_SHARED = 5_000
_MOST_INPUTS = 100_000

Read = tuple[Use, str]


class Memoized:
    """What one function or one library has read, each with its digest when it was last read."""

    def __init__(self, keeper: CodeType | str) -> None:
        self._keeper = keeper  # kept, so that its id is not given to other code
        self._shared: dict[Read, str] = {}
        self._inputs: dict[str, dict[Read, str]] = {}  # by each name that a step's argument may know them by
        self.has_overflowed = False

    def add(self, read: Read, *, is_input: bool) -> None:
        if read in self._shared or len(self._shared) < (_MOST_SHARED_INPUTS if is_input else MOST_SHARED):
            self._shared[read] = digest(*read)
        elif is_input and len(self._inputs) < _MOST_INPUTS:
            found = digest(*read)
            for name in names_of(read[1]):
                self._inputs.setdefault(name, {})[read] = found
        else:
            self.has_overflowed = True

    def held(self, names: Collection[str]) -> dict[Read, str]:
        """The remembered reads that a call may depend on, given these names among its arguments."""
        named = (pair for name in names for pair in list(self._inputs.get(name, {}).items()))
        return dict(self._shared) | dict(named)


# By the id of a function's code, or by a library's name. Only those that a cached step reaches are here.
_memos: dict[int | str, Memoized] = {}


def of(keeper: CodeType | str) -> Memoized:
    return _memos.setdefault(keeper if isinstance(keeper, str) else id(keeper), Memoized(keeper))


def names_of(path: str) -> set[str]:
    return {path, Path(path).stem}


def note_read(read: Read, frame: FrameType | None, *, is_input: bool) -> None:
    """Note a read in the memo of each function or library on the stack of `frame`, in a step or outside one."""
    is_in_library, is_kept = True, False
    while frame and _memos:
        package = package_of(frame.f_globals.get("__name__"))
        is_in_library = is_in_library and package != "surefoot" and is_library_file(frame.f_code.co_filename)
        is_kept = is_in_library and (is_kept or library_memoizes(frame))
        if memo := _memos.get(id(frame.f_code)) or (is_kept and _memos.get(package)):
            memo.add(read, is_input=is_input)
        frame = frame.f_back
