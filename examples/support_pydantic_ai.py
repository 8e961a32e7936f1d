"""A support agent in Pydantic AI. It survives a kill, keeps to a budget, and asks a person before it pays.

surefoot run examples/support_pydantic_ai.py --input '{"question": "Where is order A7?"}' --budget-usd 1
"""

import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from surefoot import Flow, ai

# The SDK wants a key even where none is used, as in an offline case.
KEY = os.environ.get("OPENAI_API_KEY", "unset")
INSTRUCTIONS = "Look the order up, and refund it if it is lost."


@ai.tool
def look_up(order: str) -> str:
    """What an order cost, and where it is."""
    return f"Order {order} cost $40, and was lost in the post."


@ai.tool(approval=True)
def refund(order: str, dollars: int) -> str:
    """Pay an order back."""
    return f"Paid ${dollars} for order {order}."


model = OpenAIResponsesModel("gpt-4o", provider=OpenAIProvider(api_key=KEY, http_client=ai.http_client()))
agent = Agent(model, instructions=INSTRUCTIONS, tools=[look_up, refund])
support = Flow("support")


@support.step
async def answer(question: str) -> str:
    return (await agent.run(question)).output
