"""Plans a question, researches its parts side by side in a folder of notes, reflects, and publishes once approved.

surefoot run examples/deep_research.py --budget-usd 2 --input '{"question": "What can repeat?", "folder": "docs"}'
surefoot approvals                # in another terminal
surefoot approve ID

Kill it at any point and run the same command again, or edit a system prompt while it waits. No finished call is
paid for twice, and the report is published once.
"""

import asyncio
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field

from surefoot import Context, Flow, ai

PLANNER = "You plan research. List the questions that are still open, or none if the findings are enough."
RESEARCHER = "You answer from the notes alone. Search, read what you find, and name your files."
WRITER = "You write a short report from the findings, in Markdown."
ROUNDS = 3

deep_research, researcher = Flow("deep-research"), Flow("researcher")


class Plan(BaseModel):
    questions: list[str] = Field(max_length=5)


def notes(folder: str) -> dict[str, Path]:
    return {path.name: path for path in sorted(Path(folder).glob("*.md"))}


def search(folder: str, word: str) -> list[str]:
    """List the notes that hold this word."""
    return [name for name, path in notes(folder).items() if word.casefold() in path.read_text().casefold()]


def read(folder: str, name: str) -> str:
    """Read the start of a note."""
    if name not in notes(folder):
        raise ValueError(f"There is no note {name}.")  # The model is told, and can try another.
    return notes(folder)[name].read_text()[:8_000]


@ai.tool(approval=True)
def publish(report: str) -> str:
    with Path("reports.md").open("a") as file:
        file.write(report + "\n")
    return "Added to reports.md."


@researcher.step
def finding(ctx: Context, question: str, folder: str) -> str:
    tools = [partial(search, folder), partial(read, folder)]
    return ai.ask(ctx, question, system=RESEARCHER, tools=tools, max_turns=10, max_tokens=1_000).text


@deep_research.step
async def report(ctx: Context, question: str, folder: str) -> dict[str, str]:
    brief = f"Question: {question}"
    for _ in range(ROUNDS):
        # After the first round, planning again is the reflection.
        plan = (await ai.aask(ctx, brief, system=PLANNER, schema=Plan, max_tokens=500)).data
        if not plan.questions:
            break
        runs = (ctx.arun(researcher, {"question": each, "folder": folder}) for each in plan.questions)
        for asked, output in zip(plan.questions, await asyncio.gather(*runs), strict=True):
            brief += f"\n\n{asked}\n{output['finding']}"
    text = (await ai.aask(ctx, f"{brief}\n\nWrite the report.", system=WRITER)).text
    return {"text": text, "published": publish(text)}
