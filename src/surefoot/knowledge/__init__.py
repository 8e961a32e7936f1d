"""Documents, their passages, and search over named topics."""

from surefoot.knowledge.analysis.cutting import Passage
from surefoot.knowledge.document import Block, Document, UnreadableDocument
from surefoot.knowledge.readers.pdf.previews import PagePreview, preview_page
from surefoot.knowledge.readers.reading import is_document, read_document
from surefoot.knowledge.readers.version import can_recognise
from surefoot.knowledge.readers.workbooks.reading import is_workbook, read_workbook
from surefoot.knowledge.retrieval import Hit, Results, search
from surefoot.knowledge.step import search as retrieve
from surefoot.knowledge.storage.catalogue import documents, keep_only, passages, remove, topics
from surefoot.knowledge.storage.indexing import index_document
from surefoot.knowledge.syncing.embedding import embed_topic
from surefoot.knowledge.syncing.flow import SCHEMA, sync

__all__ = [
    "SCHEMA",
    "Block",
    "Document",
    "Hit",
    "PagePreview",
    "Passage",
    "Results",
    "UnreadableDocument",
    "can_recognise",
    "documents",
    "embed_topic",
    "index_document",
    "is_document",
    "is_workbook",
    "keep_only",
    "passages",
    "preview_page",
    "read_document",
    "read_workbook",
    "remove",
    "retrieve",
    "search",
    "sync",
    "topics",
]
