"""Ways in which a healthy model departs from the script. This runs in vLLM's environment too.

A prompt that holds `[habit:NAME]` gets that habit, wherever it has room to show.
"""

import re
from dataclasses import dataclass

OPEN, CLOSE, END = "<|channel>thought\n", "<channel|>", "<turn|>"
CALL = '<|tool_call>call:exec{command:<|"|>df -h<|"|>}<tool_call|><|tool_response>'


@dataclass
class Reply:
    prompt: str
    opener: str
    thought: str
    closer: str
    rest: str  # the answer or the calls, with the stop token

    @property
    def calls(self):
        return "<|tool_call>" in self.rest


def leaves_the_thought_open(reply):
    if reply.prompt.endswith(OPEN):
        reply.thought = reply.closer = ""


def thinks_as_it_answers(reply):
    if reply.thought:
        reply.thought = "The disk is half full. I should say so."


def thinks_nothing(reply):
    reply.thought = ""


def calls_when_told_not_to(reply):
    if "<|tool>" in reply.prompt and "How full is it?" in reply.prompt:
        reply.rest = CALL


def skips_the_thought(reply):
    if reply.opener:
        reply.opener = reply.thought = reply.closer = ""


def opens_a_thought_unasked(reply):
    if not (reply.closer or reply.prompt.endswith(CLOSE)):
        reply.opener, reply.closer = OPEN, CLOSE


def never_closes_the_thought(reply):
    reply.closer = " " * bool(reply.closer)


def stops_after_the_thought(reply):
    reply.rest = END


def closes_the_thought_twice(reply):
    reply.closer *= 2


def thinks_again(reply):
    if reply.thought:
        reply.rest = f"Let me see. {OPEN}That will do.{CLOSE}{reply.rest}"


def says_its_thought_aloud(reply):
    if reply.calls:
        reply.rest = f"Let me weigh the request. {reply.rest}"
        reply.thought = ""


def writes_prose_for_a_call(reply):
    if reply.calls:
        reply.rest = f"You can look that up with df.{END}"


def forgets_the_calls_opener(reply):
    reply.rest = reply.rest.replace("<|tool_call>", "")


def misspells_the_call(reply):
    reply.rest = reply.rest.replace("call:", "")


def fences_its_json(reply):
    if reply.rest.startswith("{"):
        reply.rest = f"```json\n{reply.rest.removesuffix(END)}\n```{END}"


def with_habits(reply_for):
    def habitual(prompt, schema=None):
        said = reply_for(prompt, schema)
        thought, closer, rest = said.rpartition(CLOSE)
        opener = OPEN * thought.startswith(OPEN)
        reply = Reply(prompt, opener, thought.removeprefix(opener), closer, rest)
        for name in re.findall(r"\[habit:(\w+)\]", prompt):
            globals()[name](reply)
        return reply.opener + reply.thought + reply.closer + reply.rest

    return habitual
