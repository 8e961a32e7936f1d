"""Reads files in other processes: pdfium serves one thread at a time, and a bad file can crash it.

Not `multiprocessing`, which would import the user's main script again in each.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.machine import MAX_READERS, cores
from surefoot.knowledge.readers.reading import MAX_DOCUMENT_BYTES, read_document
from surefoot.knowledge.storage.indexing import Prepared

# Text this short is read in less time than a process takes to start.
_SMALL_BYTES = 256 * 1024
_SERVE = f"from {__name__} import serve; serve()"


@dataclass(frozen=True)
class Job:
    path: Path
    name: str
    day: date | None
    metadata: dict[str, str]


def contents(job: Job) -> bytes:
    """Read the file, but at most one byte past the size limit."""
    try:
        if job.path.exists() and not job.path.is_file():
            raise UnreadableDocument(f"Cannot read {job.name}: it is not a regular file.")
        with job.path.open("rb") as file:
            return file.read(min(job.path.stat().st_size, MAX_DOCUMENT_BYTES) + 1)
    except OSError as error:
        raise UnreadableDocument(f"Cannot read {job.name}: {error.strerror}.") from error


def _prepare(job: Job) -> Prepared | UnreadableDocument:
    try:
        return Prepared.of(read_document(job.name, contents(job)), job.day, job.metadata, str(job.path))
    except UnreadableDocument as error:
        return error


def serve() -> None:
    """The main loop of a reading process. It ends when its input closes, so it does not outlive its parent."""
    with os.fdopen(os.dup(1), "wb") as out, contextlib.suppress(EOFError, BrokenPipeError):
        os.dup2(2, 1)
        while True:
            pickle.dump(_prepare(pickle.load(sys.stdin.buffer)), out)
            out.flush()


class _Readers:
    def __init__(self) -> None:
        self._started: list[subprocess.Popen[bytes]] = []
        self._own = threading.local()

    def prepare(self, job: Job) -> Prepared | UnreadableDocument:
        if job.path.suffix.lower() != ".pdf" and job.path.exists() and job.path.stat().st_size < _SMALL_BYTES:
            return _prepare(job)
        process = getattr(self._own, "process", None)
        if process is None or process.poll() is not None:
            # In a session of its own, so that Ctrl-C reaches only the parent. -P ignores the current folder.
            command, pipe = [sys.executable, "-P", "-c", _SERVE], subprocess.PIPE
            process = self._own.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
            self._started.append(process)
        assert process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            prepared: Prepared | UnreadableDocument = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return UnreadableDocument(f"Cannot read {job.name}: its reader ended with status {process.wait()}.")
        return prepared

    def close(self) -> None:
        for process in self._started:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass


def prepare_all(jobs: Iterable[Job]) -> Generator[tuple[Job, Prepared | UnreadableDocument], None, None]:
    """Prepare the files in parallel and yield them in order, reading only a few ahead."""
    count, readers = min(cores(), MAX_READERS), _Readers()
    pool, ahead = ThreadPoolExecutor(count), deque[tuple[Job, Future[Prepared | UnreadableDocument]]]()
    try:
        for job in jobs:
            ahead.append((job, pool.submit(readers.prepare, job)))
            if len(ahead) > 2 * count:
                yield ahead[0][0], ahead.popleft()[1].result()
        while ahead:
            yield ahead[0][0], ahead.popleft()[1].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        readers.close()
