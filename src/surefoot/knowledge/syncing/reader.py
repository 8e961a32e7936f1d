"""Reads files in other processes: pdfium serves one thread at a time, and a bad file can crash it.

Not `multiprocessing`, which would import the user's main script again in each.
"""

import contextlib
import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TypeVar

from surefoot import Context
from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.machine import MAX_READERS, cores
from surefoot.knowledge.readers.layout.page import Page
from surefoot.knowledge.readers.reading import MAX_DOCUMENT_BYTES, recognise_page
from surefoot.knowledge.storage.indexing import Prepared
from surefoot.knowledge.syncing.recognition import Unrecognised, read_known, recognise_all

T = TypeVar("T")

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


def _unchanged(job: Job, content_hash: str) -> bytes:
    if hashlib.sha256(data := contents(job)).hexdigest() != content_hash:
        raise UnreadableDocument(f"Cannot read {job.name}: it changed while it was being read. Add it again.")
    return data


def _prepare(job: Job, known: Mapping[int, Page], content_hash: str | None = None) -> Prepared | Unrecognised:
    read = read_known(job.name, _unchanged(job, content_hash) if content_hash else contents(job), known)
    return read if isinstance(read, Unrecognised) else Prepared.of(read, job.day, job.metadata, str(job.path))


def _recognise(job: Job, content_hash: str, number: int) -> Page:
    return recognise_page(job.name, _unchanged(job, content_hash), number)


def serve() -> None:
    """The main loop of a reading process. It ends when its input closes, so it does not outlive its parent."""
    with contextlib.suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as out:
        os.dup2(2, 1)
        while True:
            work = pickle.load(sys.stdin.buffer)
            try:
                result = work()
            except UnreadableDocument as error:
                result = error
            pickle.dump(result, out)
            out.flush()


class _Readers:
    def __init__(self) -> None:
        self._started: list[subprocess.Popen[bytes]] = []
        self._own = threading.local()

    def prepare(self, job: Job) -> Prepared | Unrecognised:
        if job.path.suffix.lower() != ".pdf" and job.path.exists() and job.path.stat().st_size < _SMALL_BYTES:
            return _prepare(job, {})
        return self._call(job, partial(_prepare, job, {}))

    def finish(self, ctx: Context, job: Job, begun: Future[Prepared | Unrecognised]) -> Prepared | UnreadableDocument:
        """Recognition is left to the step's own thread, which alone can store pages and tell of its progress."""
        try:
            prepared = begun.result()
            while isinstance(prepared, Unrecognised):
                digest = prepared.content_hash
                pages = recognise_all(ctx, job.name, prepared, partial(self._recognise, job, digest))
                prepared = self._call(job, partial(_prepare, job, pages, digest))
        except UnreadableDocument as error:
            return error
        return prepared

    def _recognise(self, job: Job, content_hash: str, number: int) -> Page:
        return self._call(job, partial(_recognise, job, content_hash, number))

    def _call(self, job: Job, work: Callable[[], T]) -> T:
        process = getattr(self._own, "process", None)
        if process is None or process.poll() is not None:
            # In a session of its own, so that Ctrl-C reaches only the parent. -P ignores the current folder.
            command, pipe = [sys.executable, "-P", "-c", _SERVE], subprocess.PIPE
            process = self._own.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
            self._started.append(process)
        assert process.stdin and process.stdout
        try:
            pickle.dump(work, process.stdin)
            process.stdin.flush()
            result: T | UnreadableDocument = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise UnreadableDocument(
                f"Cannot read {job.name}: its reader ended with status {process.wait()}."
            ) from None
        if isinstance(result, UnreadableDocument):
            raise result
        return result

    def close(self) -> None:
        for process in self._started:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass


def prepare_all(ctx: Context, jobs: Iterable[Job]) -> Generator[tuple[Job, Prepared | UnreadableDocument], None, None]:
    """Prepare the files in parallel and yield them in order, reading only a few ahead."""
    count, readers = min(cores(), MAX_READERS), _Readers()
    pool, ahead = ThreadPoolExecutor(count), deque[tuple[Job, Future[Prepared | Unrecognised]]]()
    try:
        for job in jobs:
            ahead.append((job, pool.submit(readers.prepare, job)))
            if len(ahead) > 2 * count:
                yield ahead[0][0], readers.finish(ctx, *ahead.popleft())
        while ahead:
            yield ahead[0][0], readers.finish(ctx, *ahead.popleft())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        readers.close()
