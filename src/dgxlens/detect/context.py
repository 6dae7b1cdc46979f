"""What a detector may know beside the exchange in hand."""

from msgspec import Struct, field

STALL_SECONDS = 60


class Habits(Struct, kw_only=True, omit_defaults=True):
    """What one agent's earlier exchanges have shown. It is stored, as JSON."""

    # For each tool in its latest list: in how many more requests it must be, to count as "always".
    tools: dict[str, int] = {}
    replies_without_reasoning: int = 0  # in a row


class Context(Struct, kw_only=True):
    habits: Habits = field(default_factory=Habits)
    stall_seconds: float = STALL_SECONDS
