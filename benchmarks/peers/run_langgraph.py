"""LangGraph, with SQLite checkpoints, sync durability and messages in a DeltaChannel."""

import sys
from typing import Annotated, TypedDict

from file_tools import file_read, file_write
from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.prebuilt import ToolNode, tools_condition

# By default the whole history is stored again every 100 updates, which triples the disk figure.
MESSAGES = DeltaChannel(_messages_delta_reducer, snapshot_frequency=5000)


class State(TypedDict):
    messages: Annotated[list[AnyMessage], MESSAGES]


def main(objective: str, base_url: str, state: str, steps: str) -> None:
    tools = [tool(file_read), tool(file_write)]
    model = ChatOpenAI(model="bench", base_url=base_url, api_key="unused").bind_tools(tools)
    graph = StateGraph(State)
    graph.add_node("model", lambda now: {"messages": [model.invoke(now["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    with SqliteSaver.from_conn_string(f"{state}/checkpoints.db") as saver:
        final = graph.compile(checkpointer=saver).invoke(
            {"messages": [HumanMessage(objective)]},
            {"configurable": {"thread_id": "bench"}, "recursion_limit": 2 * int(steps) + 10},
            durability="sync",
        )
    print(final["messages"][-1].content)


if __name__ == "__main__":
    main(*sys.argv[1:])
