"""Signals that show only in a history close as fixed on the agents' later traffic."""

from itertools import count, islice

import pytest

from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress
from dgxlens.operations import incidents
from dgxlens.records.incident import Opening, State
from tests.recorder.wirelog import wirelog  # noqa: F401
from tests.web.pages import scenes
from tests.wire import traffic

READ = {"type": "function", "function": {"name": "read"}}
THINKING = {"chat_template_kwargs": {"enable_thinking": True}}


class Case:
    def __init__(self, log):
        self.log, self._numbers = log, count()
        DataDir(log.data).address.write(SidecarAddress(relay_url="", relay_key=""))

    def send(self, times, reply="Done.", **fields):
        for number in islice(self._numbers, times):
            asked = traffic.request(traffic.user(f"Task {number}"), **fields)
            self.log.send(asked, traffic.whole(reply), agent="billing")

    def call(self, operation, request):
        self.log.record()
        with LocalClient(self.log.data) as sidecar:
            return sidecar.call(operation, request)

    def open(self, kind):
        self.id = self.call(incidents.open_incident, Opening(subject=kind)).id

    def closes(self):
        closed = self.call(incidents.close_incident, incidents.CloseRequest(id=self.id))
        self.verdict = closed.verdict.summary
        return closed.state is State.FIXED


@pytest.fixture
def case(wirelog):  # noqa: F811
    return Case(wirelog)


def test_a_vanished_tool_is_fixed_when_it_is_offered_again(case):
    case.send(6, tools=[traffic.EXEC, READ])
    case.send(1, tools=[READ])
    case.open("tool-vanished")

    case.send(6, tools=[READ])  # with no finding, since that is said once
    assert not case.closes()
    case.send(5, tools=[traffic.EXEC, READ])
    assert case.closes()


def test_inactive_thinking_is_fixed_when_replies_hold_reasoning(case):
    case.send(10, **THINKING)
    case.open("thinking-inactive")

    case.send(6)  # which no longer ask for it
    assert not case.closes()
    case.send(5, traffic.assistant("Done.") | {"reasoning": "Easy."}, **THINKING)
    assert case.closes()


def test_a_stuck_agent_is_fixed_by_a_change_and_then_enough_long_conversations(case):
    def converse(*tasks, turns=6):
        for task in tasks:
            case.log.converse(f"Task {task}", turns, agent="billing")

    scenes.circling(case.log)
    case.open("stuck")
    converse(*"abcde")
    assert not case.closes()

    case.call(incidents.add_note, incidents.NoteRequest(id=case.id, diff="+ say where scans are"))
    converse(*"fghij", turns=2)
    assert not case.closes()
    assert "has had 0 of the 5 conversations" in case.verdict
    converse(*"klmno")
    assert case.closes()

    scenes.circling(case.log)
    assert case.call(incidents.get_incident, incidents.ById(case.id)).state is State.OPEN
