import random

import pytest

from dgxlens.store.counters import MAX_AGENTS
from dgxlens.wire.agents import MAX_NAME_LENGTH
from tests.wire.traffic import assistant, request, system, user, whole

RULES = "\n".join(
    f"Always keep to the rule of {letter * 9}, and say so." for letter in "abcdefghijk"
)
ROLES = ["billing", "travel", "research", "support", "legal", "security", "release"]
MOMENTS = [
    "Mon 2026-12-21 09:00:01 CET",
    "Friday, December 25, 2026 at 11:59 PM",
    "3 Jan 2027, 7:05",
]
MEMORIES = ["Likes green tea", "Flies to Oslo with two children, and hates to wait", "Owns a cat"]


def named(wirelog, prompt="", **options):
    exchange = wirelog.recorded(request(system(prompt), user("Hi")), **options)
    return exchange.agent, exchange.agent_rule


def test_each_rule_gives_way_to_the_one_before(wirelog):
    def name(prompt, fields, **options):
        exchange = wirelog.recorded(request(system(prompt), user("Hi"), **fields), **options)
        return exchange.agent, exchange.agent_rule

    claw, fields = "You are Ada.\nRuntime: agent=main | host=spark", {"user": "bob"}
    key = {"key_name": "gateway", "key_agent": "tied"}
    assert name(claw, fields, agent="head", path_agent="base", **key) == ("head", "header")
    assert name(claw, fields, path_agent="base", **key) == ("base", "path")
    assert name(claw, fields, **key) == ("main", "known-client")
    assert name("You are Ada.", fields, **key) == ("bob", "user")
    assert name("You are Ada.", {}, **key) == ("tied", "key")
    assert name("You are Ada.", {}, key_name="gateway")[1] == "system-prompt"
    assert name("", {}, key_name="gateway") == ("gateway", "client")
    assert name("", {}) == ("10.0.0.7", "client")


def test_a_user_who_quotes_a_runtime_line_names_no_agent(wirelog):
    exchange = wirelog.recorded(request(user("What is Runtime: agent=main for?")))
    assert exchange.agent_rule == "client"


def test_a_name_in_utf_8_is_read_as_such(wirelog):
    assert named(wirelog, agent="研究".encode().decode("latin-1"))[0] == "研究"


def test_long_names_are_cut_and_stay_apart(wirelog):
    names = {named(wirelog, agent="a" * 5000 + end)[0] for end in "xy"}
    assert [len(name) for name in names] == [MAX_NAME_LENGTH] * 2


@pytest.mark.parametrize(
    "template",
    [
        "You are the {role} agent. Current time: {moment}",
        "You are the {role} agent, and it is {moment}.",
        "It is now {moment}.\nYou handle {role} questions.",
        "[{moment}] session {serial}\n{rules}\nYou are the {role} agent.",
        "{rules}\nYou handle {role} questions. Today is {moment}.",
        "You are worker {number}.\n{rules}\nRequest {serial}",
        "You are a helpful assistant. Answer only {role} questions. The user {memory}.",
        "Handle {role}.\n{rules}\n{memory}.",
        "You are the {role} agent.\n## Memories\n- {memory}\n\n- {memory} too\n## Style\nBe brief.",
        "<relevant-memories>\n{memory}\n</relevant-memories>\nYou do {role}.",
        "You do {role}. Relevant memories:\n- {memory}\n\nBe brief.",
        "Memory: {memory}.\nYou are the memory keeper: mind {role}.",
        "Write notes in <memory> tags.\n# Context\nYou are the {role} agent.",
    ],
)
def test_seven_agents_behind_one_key_are_seven_whatever_passes_in_their_prompts(wirelog, template):
    for turn, (moment, memory) in enumerate(zip(MOMENTS, MEMORIES, strict=True)):
        for number, role in enumerate(ROLES):
            passing = {"moment": moment, "memory": memory, "serial": f"ab{turn}cdef{number}"}
            prompt = template.format(role=role, number=number, rules=RULES, **passing)
            wirelog.send(request(system(prompt), user("Hi")), key_name="gateway")
        wirelog.record()
        wirelog.restart_recorder()
    agents = [entry.agent for entry in wirelog.entries()]
    assert len(set(agents)) == 7
    assert agents == agents[:7] * 3


def test_the_same_opening_with_other_instructions_is_another_agent(wirelog):
    tasks = ["Translate all that you get into French.", "Review the patch, and list its faults."]
    assert len({named(wirelog, f"You are an assistant.\n{task}") for task in tasks}) == 2


def passages(seed):
    choose = random.Random(seed)
    return " ".join("".join(choose.choices("ghiklmnop", k=30)) + "." for _ in range(30))


def test_a_chat_is_one_agent_whatever_is_retrieved_into_its_prompt(wirelog):
    history = []
    for turn in range(5):
        history.append(user(f"Question {turn}"))
        prompt = system(f"You answer questions.\n\n{passages(turn)}")
        wirelog.send(request(prompt, *history), whole(f"Answer {turn}"))
        history.append(assistant(f"Answer {turn}"))
    assert len({(entry.agent, entry.conversation) for entry in wirelog.entries()}) == 1


@pytest.mark.parametrize(
    ("opening", "most"), [("Answer from the following retrieved context.", 1), ("Answer.", 24)]
)
def test_passages_make_up_no_more_than_a_few_names(wirelog, opening, most):
    assert len({named(wirelog, f"{opening}\n\n{passages(n)}") for n in range(40)}) == most


def test_a_guessed_name_gives_its_place_in_the_metrics_to_a_given_one(wirelog):
    for number in range(MAX_AGENTS + 1):
        wirelog.send(request(system(f"You are worker {number}."), user("Hi")))
    wirelog.send(agent="billing")
    with wirelog.log() as log:
        placed = {series.agent for series in log.counters("exchanges")}
    assert "billing" in placed
    assert len(placed - {"_other"}) == MAX_AGENTS
