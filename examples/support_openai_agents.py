"""A support agent in the OpenAI Agents SDK. It survives a kill, keeps to a budget, and asks a person before it pays.

surefoot run examples/support_openai_agents.py --input '{"question": "Where is order A7?"}' --budget-usd 1
"""

import os

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from surefoot import Flow, ai

# The SDK wants a key even where none is used, as in an offline case.
KEY = os.environ.get("OPENAI_API_KEY", "unset")
INSTRUCTIONS = "Look the order up, and refund it if it is lost."

# Otherwise the framework sends its traces to OpenAI, and sends them again in each replay.
set_tracing_disabled(True)


@ai.tool
def look_up(order: str) -> str:
    """What an order cost, and where it is."""
    return f"Order {order} cost $40, and was lost in the post."


@ai.tool(approval=True)
def refund(order: str, dollars: int) -> str:
    """Pay an order back."""
    return f"Paid ${dollars} for order {order}."


model = OpenAIResponsesModel("gpt-4o", AsyncOpenAI(api_key=KEY, http_client=ai.http_client()))
agent = Agent("support", model=model, instructions=INSTRUCTIONS, tools=[function_tool(look_up), function_tool(refund)])
support = Flow("support")


@support.step
async def answer(question: str) -> str:
    return (await Runner.run(agent, question)).final_output
