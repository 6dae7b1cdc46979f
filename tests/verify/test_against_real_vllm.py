"""Every configuration of the measured matrix, on vLLM's own front end."""

import itertools

import pytest

from dgxlens.calling import ModelEndpoint
from dgxlens.records import Deployment
from dgxlens.records.verdict import Result, VerifyRequest
from dgxlens.verify.ruling import verify
from tests import real_vllm
from tests.lint.rules.test_matrix import ORDINARY, matrix
from tests.sim.replies import REASONING, THINK, TOOL
from tests.verify.real_servers import in_turn

pytestmark = pytest.mark.slow

# One of each group of releases that behave alike, but 0.27.0 to 0.29.0, which are clean.
RELEASES = ["0.19.0", "0.19.1", "0.23.0", "0.24.0", "0.26.0", "0.35.0"]
MODEL = "google/gemma-4-31B-it"


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def serving(release):
    with in_turn(release) as serve:
        yield serve


def fields_of(thinking, skip, template):
    fields = {"chat_template": real_vllm.template(template).read_text()}
    if thinking in ("false", "request"):
        fields["chat_template_kwargs"] = {"enable_thinking": thinking == "request"}
    return fields if skip == "unset" else fields | {"skip_special_tokens": skip == "true"}


@pytest.mark.parametrize("server_thinks", [False, True], ids=["", "thinks"])
@pytest.mark.parametrize("tool_parser", ["gemma4", "none"])
@pytest.mark.parametrize("reasoning_parser", ["gemma4", "none"])
def test_it_fails_what_was_measured_to_misbehave_and_passes_the_rest(
    release, serving, reasoning_parser, tool_parser, server_thinks
):
    flags = REASONING * (reasoning_parser != "none") + TOOL * (tool_parser != "none")
    flags += THINK * server_thinks
    switches = ["server"] if server_thinks else ["unset", "false", "request"]
    untrue = []
    with serving(*flags) as url:
        for cell in itertools.product(switches, ["unset", "true", "false"], ["spring", "july"]):
            thinking, skip, template = cell
            # The flags help to name a cause. The verdict must be true with them and without.
            known = Deployment(model=MODEL, release=release, arguments=(MODEL, *flags))
            server = ModelEndpoint.at(url, deployment=known if skip == "false" else None)
            verdict = verify(server, VerifyRequest(), fields_of(*cell))
            failing = matrix()[release][reasoning_parser, tool_parser, thinking, skip][template]
            if verdict.result is not (Result.FAIL if failing & ORDINARY else Result.PASS):
                untrue.append(f"{cell}: {sorted(failing)}, yet {verdict.result}. {verdict.summary}")
        by_url = verify(ModelEndpoint.at(url), VerifyRequest())
    assert not untrue, "\n".join(untrue)

    # With only a URL, the defaults stand for the clients. A server that gives both calls and
    # reasoning may be sent either switch as well. On two releases the tool parser gives both.
    gives_reasoning = reasoning_parser != "none" or release in ("0.24.0", "0.26.0")
    switches = switches[:1] + ["false", "request"] * (gives_reasoning and tool_parser != "none")
    at_issue = (
        matrix()[release][reasoning_parser, tool_parser, each, "unset"] for each in switches
    )
    misbehaves = any(each["spring"] & ORDINARY for each in at_issue)
    assert by_url.result is (Result.FAIL if misbehaves else Result.PASS), by_url.summary
