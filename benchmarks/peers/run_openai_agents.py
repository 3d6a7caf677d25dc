"""openai-agents, with a SQLiteSession on disk and tracing off."""

import sys

import file_tools
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI


# Coroutines, since a plain function would pay for a hop to a worker thread.
@function_tool
async def file_read(path: str) -> str:
    """Read a text file."""
    return file_tools.file_read(path)


@function_tool
async def file_write(path: str, content: str) -> str:
    """Write a text file."""
    return file_tools.file_write(path, content)


def main(objective: str, base_url: str, state: str, steps: str) -> None:
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("bench", AsyncOpenAI(base_url=base_url, api_key="unused"))
    agent = Agent(name="bench", model=model, tools=[file_read, file_write])
    session = SQLiteSession("bench", f"{state}/session.db")
    result = Runner.run_sync(agent, objective, session=session, max_turns=int(steps) + 1)
    session.close()
    print(result.final_output)


if __name__ == "__main__":
    main(*sys.argv[1:])
