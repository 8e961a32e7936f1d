"""Gives every passage of a topic a vector."""

import time
from functools import partial
from typing import Any

from surefoot import Context
from surefoot.knowledge.models import choice
from surefoot.knowledge.models.errors import ModelUnavailable
from surefoot.knowledge.storage import catalogue, vectors
from surefoot.knowledge.storage.indexing import write

# Texts per transaction, and so the most that a crash can cause to be embedded again.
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
    done, noted = 0, time.monotonic()
    for start in range(0, len(lacking), BATCH_TEXTS):
        batch = lacking[start : start + BATCH_TEXTS]
        if texts := ctx.read(partial(vectors.texts_to_embed, model=embedder.id, passages=batch)):
            with embedder.recorded(ctx, list(texts.values())) as made:
                packed = {key: row.tobytes() for key, row in zip(texts, made.astype(vectors.FLOAT), strict=True)}
                write(ctx, partial(vectors.add, model=embedder.id, vectors=packed))
            done += len(texts)
        if time.monotonic() > noted + _NOTE_SECONDS:
            ctx.note(f"Embedded {start + len(batch):,} of {len(lacking):,} passages. Keyword search works already.")
            noted = time.monotonic()
    return done


def _index(ctx: Context, topic: str, model: str) -> str:
    from surefoot.knowledge.storage import pgvector

    if not write(ctx, partial(pgvector.prepare, model=model)):
        return "numpy"
    lacking = sorted(ctx.read(lambda db: vectors.lacking(db, topic, model, pgvector.table(model))))
    for start in range(0, len(lacking), BATCH_TEXTS):
        write(ctx, partial(pgvector.copy, model=model, hashes=lacking[start : start + BATCH_TEXTS]))
    return "pgvector"
