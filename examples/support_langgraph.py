"""A support agent in LangGraph. It survives a kill, keeps to a budget, and asks a person before it pays.

surefoot run examples/support_langgraph.py --input '{"question": "Where is order A7?"}' --budget-usd 1
"""

import os

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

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


model = ChatOpenAI(model="gpt-4o", api_key=KEY, http_client=ai.sync_http_client(), http_async_client=ai.http_client())


def think(state: MessagesState) -> dict:
    return {"messages": [model.bind_tools([look_up, refund]).invoke([("system", INSTRUCTIONS), *state["messages"]])]}


graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([look_up, refund]))
agent = (
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think").compile()
)
support = Flow("support")


@support.step
def answer(question: str) -> str:
    return agent.invoke({"messages": [("user", question)]})["messages"][-1].text
