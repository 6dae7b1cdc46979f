"""How often a model's habits fail the default deploy's configuration, which is sound.

Real vLLM answers each request once for each set of habits. Seeded dice then choose among those
replies, so that a thousand verifies take seconds. `pytest -s` prints the counts.
"""

import functools
import json
import random
from collections import Counter

import pytest

from dgxlens.calling import ModelClient, ModelEndpoint
from dgxlens.records import Deployment
from dgxlens.records.verdict import Result, VerifyRequest
from dgxlens.verify import ruling, trial
from tests import real_vllm
from tests.sim.replies import REASONING, THINK, TOOL
from tests.verify.real_servers import in_turn

pytestmark = pytest.mark.slow

RELEASE, MODEL, FLAGS = "0.31.0", "google/gemma-4-31B-it", (*REASONING, *TOOL, *THINK)
FIELDS = {"chat_template_kwargs": {"enable_thinking": True}, "skip_special_tokens": False}
REPORTED = [
    "leaves_the_thought_open",
    "thinks_as_it_answers+thinks_nothing",
    "calls_when_told_not_to",
]
OTHERS = [
    "skips_the_thought",
    "opens_a_thought_unasked",
    "never_closes_the_thought",
    "stops_after_the_thought",
    "closes_the_thought_twice",
    "thinks_again",
    "says_its_thought_aloud",
    "writes_prose_for_a_call",
    "forgets_the_calls_opener",
    "misspells_the_call",
    "fences_its_json",
]


@pytest.fixture(scope="module")
def verdict_with():
    template, real_call = real_vllm.template(f"vllm-{RELEASE}").read_text(), ModelClient.call
    with in_turn(RELEASE) as serve, serve(*FLAGS) as url, pytest.MonkeyPatch.context() as patch:
        known = Deployment(model=MODEL, release=RELEASE, arguments=(MODEL, *FLAGS), request=FIELDS)
        server = ModelEndpoint.at(url, deployment=known)
        with ModelClient(server, "test") as client:
            target, caught = ruling.discover(client), ruling.check_the_judging()
            patch.setattr(ruling, "discover", lambda *_: target)
            patch.setattr(ruling, "check_the_judging", lambda: caught)
            patch.setattr(trial, "together", lambda job, items, _: list(map(job, items)))

            @functools.cache
            def reply_to(body, habits):
                cues = "".join(f"[habit:{name}]" for name in habits)
                asked = json.loads(body) | {"chat_template": cues + template}
                return real_call(client, target.path, json.dumps(asked).encode())

            def verdict_with(habits, rate, seed=0):
                dice = random.Random(seed)

                def call(_client, _path, body, **_limits):
                    shown = (name for name in habits.split("+") if dice.random() < rate)
                    return reply_to(body, tuple(shown))

                patch.setattr(ModelClient, "call", call)
                return ruling.verify(server, VerifyRequest())

            yield verdict_with


@pytest.mark.parametrize("rate", [0.1, 0.3])
@pytest.mark.parametrize("habits", [*REPORTED, "+".join(REPORTED), *OTHERS])
def test_fewer_than_one_verify_in_a_hundred_fails(verdict_with, habits, rate):
    runs, allowed = (200, 1) if habits in OTHERS else (1000, 3)  # 3 in 1,000: under 1%, 99% sure
    verdicts = [verdict_with(habits, rate, seed) for seed in range(runs)]
    results = Counter(str(verdict.result) for verdict in verdicts)
    warned = sum(bool(verdict.warnings) for verdict in verdicts)
    print(f"\n{habits} at {rate:.0%}: {dict(results)}, {warned} with a warning")
    assert results["fail"] <= allowed
    assert results["pass"] >= 0.95 * runs  # nor may it end unverified instead


def test_a_thought_that_is_always_left_open_warns_with_its_cause(verdict_with):
    verdict = verdict_with("leaves_the_thought_open", 1)
    warning = {each.name: each for each in verdict.warnings}["answer-after-tool/deployed/streamed"]
    assert (verdict.result, warning.kind) == (Result.PASS, "answer-in-reasoning")
    assert "vllm#49717" in warning.cause.summary


def test_a_call_that_is_always_swallowed_under_tool_choice_none_proves_nothing(verdict_with):
    verdict = verdict_with("calls_when_told_not_to", 1)
    assert verdict.result is Result.PASS
    assert {each.name.split("/")[0] for each in verdict.having(Result.INCONCLUSIVE)} == {
        "tool-choice-none"
    }
