"""Gives every passage of a topic a vector."""

import time
from functools import partial
from typing import Any

from surefoot import Context, Throttled
from surefoot.knowledge.models import choice
from surefoot.knowledge.models.errors import ModelUnavailable, TextsRefused
from surefoot.knowledge.storage import catalogue, vectors
from surefoot.knowledge.storage.indexing import write
from surefoot.knowledge.storage.schema import pgvector_table
from surefoot.worker import kind_support

# Vectors copied per transaction.
BATCH_TEXTS = 32
_NOTE_SECONDS = 5


def embed_topic(ctx: Context, topic: str) -> dict[str, Any]:
    """Embed the texts that the settings' model has not seen, then switch the topic to that model.

    Returns `model`, the count `embedded`, and a `notice` if there is no model and the topic stays keyword-only.
    """
    topic = ctx.read(lambda db: catalogue.existing(db, topic))
    try:
        embedder = choice.embedder(ctx.settings)
        ctx.note(f"Embedding with {embedder.name}")
        model = embedder.id
    except ModelUnavailable as error:
        if choice.is_required(ctx.settings):
            raise
        return {"model": None, "embedded": 0, "notice": f"Keyword search only. {error.in_words or error}"}
    embedded = 0
    # The loop runs again only if the topic changed while it was being embedded.
    while seen := ctx.read(partial(vectors.revision, topic=topic)):
        embedded += _embed_lacking(ctx, embedder, topic)
        if ctx.read(partial(vectors.dimension, model=model)) is None:
            break
        if write(ctx, partial(vectors.adopt, topic=topic, seen=seen, model=model, index=_index(ctx, topic, model))):
            break
    return {"model": model, "embedded": embedded, "notice": None}


def _embed_lacking(ctx: Context, embedder: choice.Embedder, topic: str) -> int:
    lacking = sorted(ctx.read(lambda db: vectors.lacking(db, topic, embedder.id)).values())
    done = start = most_taken = 0
    size, noted = embedder.texts_at_once, time.monotonic()
    fewest_refused = size + 1
    while batch := lacking[start : start + size]:
        try:
            done += _embed(ctx, embedder, batch)
        except TextsRefused:
            if len(batch) == 1:
                raise
            # Either there are too many, or one is too long. If as many have been taken before, it is the second.
            size, fewest_refused = len(batch) // 2, fewest_refused if len(batch) <= most_taken else len(batch)
            continue
        except Throttled:
            if done:
                kind_support.forgive_throttles(ctx)
            raise
        start, most_taken = start + len(batch), max(most_taken, len(batch))
        if start == 1:
            fewest_refused = embedder.texts_at_once + 1  # The first text may have been the cause of every refusal.
        # Halfway between what was taken and what was refused, which soon finds the endpoint's limit.
        size = (most_taken + fewest_refused) // 2
        if time.monotonic() > noted + _NOTE_SECONDS:
            ctx.note(f"Embedded {start:,} of {len(lacking):,} passages. Keyword search works already.")
            noted = time.monotonic()
    return done


def _embed(ctx: Context, embedder: choice.Embedder, passages: list[int]) -> int:
    """Each request's vectors are stored before the next is sent, so that no refusal loses what was paid for."""
    if texts := ctx.read(partial(vectors.texts_to_embed, model=embedder.id, passages=passages)):
        with embedder.recorded(ctx, list(texts.values())) as made:
            packed = {key: row.tobytes() for key, row in zip(texts, made.astype(vectors.FLOAT), strict=True)}
            write(ctx, partial(vectors.add, model=embedder.id, vectors=packed))
    return len(texts)


def _index(ctx: Context, topic: str, model: str) -> str:
    from surefoot.knowledge.storage import pgvector

    if not write(ctx, partial(pgvector.prepare, model=model)):
        return "numpy"
    lacking = sorted(ctx.read(lambda db: vectors.lacking(db, topic, model, pgvector_table(model))))
    for start in range(0, len(lacking), BATCH_TEXTS):
        write(ctx, partial(pgvector.copy, model=model, hashes=lacking[start : start + BATCH_TEXTS]))
    return "pgvector"
