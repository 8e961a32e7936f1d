"""Answers a question on a company from the evidence of its current report."""

import re
from typing import Any

from pydantic import BaseModel, Field

from surefoot import Context, Flow, ai
from surefoot.apps.research import tables, versions
from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.answering.computed import computed_claims, figure_claims
from surefoot.apps.research.answering.question import understand
from surefoot.apps.research.answering.quoting import query_for, quotations
from surefoot.apps.research.evidence import Evidence
from surefoot.apps.research.flow import SCHEMAS
from surefoot.apps.research.wording import Voice
from surefoot.apps.research.writing import exhibits
from surefoot.apps.research.writing.drafting import MAX_EXHIBITS, claims_of, converse

MAX_QUESTION_CHARS = 1000
# Rules read more passages than a model is paid to.
SEARCHED, SHOWN_TO_A_MODEL = 30, 6


class Question(BaseModel):
    symbol: str
    question: str = Field(min_length=1, max_length=MAX_QUESTION_CHARS)


ask = Flow("research-ask", input=Question, schemas=SCHEMAS)


@ask.step(stage="AI_ANALYZING")
def answer(ctx: Context, symbol: str, question: str) -> dict[str, Any]:
    report = ctx.read(lambda db: versions.load_report(db, symbol))
    owner = tables.of_version(report.symbol, report.version)
    evidence = ctx.read(lambda db: tables.load(db, owner, "evidence", Evidence))
    analysis = ctx.read(lambda db: tables.load(db, owner, "analysis", Analysis))
    say, texts = Voice("zh" if re.search("[一-鿿]", question) else "en"), evidence.texts
    asked = understand(question, report)
    hits = ctx.read(lambda db: exhibits.search(db, report.symbol, query_for(asked), texts, SEARCHED))
    computed, quoted = computed_claims(asked, report, evidence, analysis, say), quotations(asked, hits, texts)
    claims, dropped = (computed if asked.is_understood else []) or quoted, 0
    if has_model := ai.model_of(ctx) is not None:
        found = (computed or figure_claims(asked, report, evidence, analysis, say)) + quoted
        given = list(exhibits.from_claims(found, texts))[: MAX_EXHIBITS - SHOWN_TO_A_MODEL]
        claims = []
        if shown := exhibits.numbered([*given, *exhibits.from_hits(hits[:SHOWN_TO_A_MODEL], texts)], MAX_EXHIBITS):
            exchange = converse(ctx, say.language, f"Answer this question on {report.company}: {question}", shown)
            claims = claims_of(exchange, "answer")
            dropped = sum(bool(each.faults) for each in exchange.verdicts) - exchange.rewritten
    text = " ".join(claim.text for claim in claims)
    return {
        "symbol": report.symbol,
        "version": report.version,
        "asOf": report.as_of and str(report.as_of),
        "question": question,
        "answered": bool(claims),
        "answer": text or say("The evidence does not answer this.", "现有证据无法回答这个问题。"),
        "claims": [claim.model_dump(mode="json") for claim in claims],
        "writtenBy": "model" if has_model else "rules",
        "droppedClaims": dropped,
    }
