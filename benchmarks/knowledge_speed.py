"""How fast PDFs become searchable, how long an uncached search of 100,000 passages takes, and the memory used.

    python benchmarks/knowledge_speed.py ../shared/data/financebench [--db URL]

The large topic repeats the PDFs with their pages renumbered, so that each text is embedded once.
Memory is sampled from /proc, so this runs on Linux.
"""

import argparse
import asyncio
import contextlib
import itertools
import multiprocessing
import os
import re
import statistics
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from knowledge_quality import load_questions

from surefoot import Context, Engine, Flow, knowledge

PASSAGES = 100_000
filling = Flow("fill", schemas=[knowledge.SCHEMA])


@filling.step(timeout=3600)
def fill(ctx: Context, folder: str) -> None:
    if any(topic.name == "large" and topic.passages >= PASSAGES for topic in ctx.read(knowledge.topics)):
        return
    files = sorted(Path(folder).iterdir())
    documents = [knowledge.read_document(path.name, path.read_bytes(), ocr=False) for path in files]
    stored = 0
    for copy, document in ((copy, document) for copy in itertools.count() for document in documents):
        blocks = tuple(replace(block, page=block.page + copy) for block in document.blocks)
        stored += knowledge.index_document(
            ctx, "large", replace(document, name=f"{copy}/{document.name}", blocks=blocks)
        )
        if stored >= PASSAGES:
            return


def resident_megabytes(pid):
    """Of a process and its children."""
    with contextlib.suppress(OSError):
        children = [
            int(each) for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()
        ]
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        return own + sum(map(resident_megabytes, children))
    return 0


async def read(db, folder):
    async with Engine(db, embedding_model="none") as engine:
        began = time.monotonic()
        report = await engine.run(knowledge.sync, {"topic": "pdfs", "paths": [str(folder / "pdfs")]})
        seconds = time.monotonic() - began
        pages = sum(each.pages for each in await engine.read(lambda db: knowledge.documents(db, "pdfs")))
    return (
        f"{pages:,} pages in {seconds:.1f} s, {pages / seconds:.0f} a second"
        if report["refresh"]["added"]
        else "done before"
    )


async def read_on_one_core(_db, folder):
    began = time.process_time()
    files = sorted((folder / "pdfs").iterdir())
    pages = sum(knowledge.read_document(path.name, path.read_bytes(), ocr=False).blocks[-1].page for path in files)
    return f"{pages / (time.process_time() - began):.0f} pages a second of CPU"


async def enlarge(db, folder):
    async with Engine(db) as engine:
        await engine.run(filling, {"folder": str(folder / "pdfs")})
    return "done"


async def embed(db, _folder):
    async with Engine(db) as engine:
        began = time.monotonic()
        report = (await engine.run(knowledge.sync, {"topic": "large"}))["refresh"]
    return f"{report['embedded']:,} texts of {report['passages']:,} passages in {time.monotonic() - began:.0f} s"


async def search(db, questions):
    times = []
    async with Engine(db, slots=0) as engine:
        for question in ["What is the weather like?", *dict.fromkeys(questions)]:
            began = time.perf_counter()
            results = await engine.read(
                lambda db, question=question: knowledge.search(
                    db, "large", question, settings=engine.settings, limit=5, rerank=False
                )
            )
            times.append(1000 * (time.perf_counter() - began))
    first, *rest = times
    p95 = statistics.quantiles(rest, n=20)[-1]
    return f"{results.mode}, p50 {statistics.median(rest):.0f} ms, p95 {p95:.0f} ms; first {first:.0f} ms"


def watched(phase, *arguments):
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.2):
            sizes.append(resident_megabytes(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    said = asyncio.run(phase(*arguments))
    done.set()
    return f"{said}; {max([*sizes, resident_megabytes(os.getpid())]):.0f} MB"


def main(folder, db):
    questions = load_questions(folder)
    # With no company or year to go by, every vector is compared.
    unnamed = [re.sub(rf"(?i){each['company']}|JPM|AMEX|(FY ?)?20\d\d", "", each["question"]) for each in questions]
    for label, phase, argument in (
        ("reading on one core, without OCR", read_on_one_core, folder),
        ("reading", read, folder),
        ("enlarging", enlarge, folder),
        ("embedding", embed, folder),
        ("searching", search, [each["question"] for each in questions]),
        ("searching, no company or year", search, unnamed),
    ):
        # A new process for each, so that nothing is in memory from the last.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(f"{label}: {pool.submit(watched, phase, db, argument).result()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--db")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.folder, options.db or f"sqlite:///{scratch}/benchmark.db")
