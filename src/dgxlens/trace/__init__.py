"""What an agent had in mind, turn by turn. Plain functions of records, with no socket or database.

A **context** is the messages that the model saw on one **Turn**. From turn to turn, **Passages**
come into it and leave it. A **Memory** is a part of a context that a memory system put there, and a
**MemoryPattern** says how to find such parts.

    turns      a conversation's exchanges ▶ turns, each call with its result
    contexts   an exchange ▶ its context, also where the server keeps the history
    changes    two contexts ▶ what came and what left
    results    messages ▶ the call that each result answers
    memories   a context ▶ its memories; a reply ▶ those that it writes; the patterns of both
"""

from dgxlens.trace.changes import Passage
from dgxlens.trace.contexts import Context, Contexts
from dgxlens.trace.memories import Memory, MemoryFinder, memory_patterns
from dgxlens.trace.turns import Call, Turn, turns_of

__all__ = [
    "Call",
    "Context",
    "Contexts",
    "Memory",
    "MemoryFinder",
    "Passage",
    "Turn",
    "memory_patterns",
    "turns_of",
]
