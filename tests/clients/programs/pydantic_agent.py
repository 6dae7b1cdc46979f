"""A pydantic-ai agent with one tool: pydantic_agent.py TEXT [resume]"""

import os
import sys
from pathlib import Path

from pydantic_ai import Agent, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel

HISTORY = Path("history.json")


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def drain(_, events):
    """With a handler of events, the agent streams."""
    async for _ in events:
        pass


model = OpenAIChatModel(os.environ["OPENAI_MODEL"])
agent = Agent(model, instructions="You look after a small server.", tools=[read])
history = ModelMessagesTypeAdapter.validate_json(HISTORY.read_bytes()) if sys.argv[2:] else None
result = agent.run_sync(sys.argv[1], message_history=history, event_stream_handler=drain)
HISTORY.write_bytes(result.all_messages_json())
print(result.output)
