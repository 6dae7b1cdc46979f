import json

import pytest

from dgxlens.spool import Ending
from tests.wire.traffic import assistant, events, request, system, user, whole


def say(wirelog, history, reply, **options):
    return wirelog.recorded(request(*history), whole(reply), **options)


def dialogue(*lines):
    return [(user, assistant)[index % 2](line) for index, line in enumerate(lines)]


def calling(call_id, arguments='{"a": 1, "b": 2}'):
    function = {"name": "exec", "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


def test_turns_follow_each_other_through_a_restart_and_a_changing_system_prompt(wirelog):
    first = say(wirelog, [system("It is 9."), user("Q1")], "A1", agent="a")
    wirelog.restart_recorder()
    second = say(wirelog, [system("It is ten."), *dialogue("Q1", "A1", "Q2")], "A2", agent="a")
    assert (second.conversation, second.parent) == (first.conversation, first.id)


def test_a_retry_and_a_branch_share_their_parent(wirelog):
    first = say(wirelog, dialogue("Q1"), "A1")
    later = [
        say(wirelog, dialogue("Q1", "A1", "Q2"), "A2"),
        say(wirelog, dialogue("Q1", "A1", "Q2"), "A2 again"),
        say(wirelog, dialogue("Q1", "A1", "Q2 edited"), "B2"),
    ]
    assert {(each.conversation, each.parent) for each in later} == {(first.conversation, first.id)}
    assert say(wirelog, dialogue("Q1", "A1", "Q2", "A2", "Q3"), "A3").parent == later[0].id


def test_an_opening_sent_again_is_a_retry_only_if_it_had_gone_badly(wirelog):
    failed = wirelog.recorded(request(user("Report")), b"{}", status=500)
    retry, next_job = (say(wirelog, dialogue("Report"), "Done") for _ in range(2))
    assert failed.conversation == retry.conversation != next_job.conversation


def test_a_job_that_repeats_word_for_word_starts_afresh_each_time(wirelog):
    for _ in range(3):
        wirelog.converse("Check the disk", 3)
    conversations = [entry.conversation for entry in wirelog.entries()]
    assert conversations == [name for name in dict.fromkeys(conversations) for _ in range(3)]


def test_conversations_that_open_alike_are_told_apart_by_their_replies(wirelog):
    replies = ["Hello", "Good day", calling("c1"), calling("c2")]
    firsts = [say(wirelog, dialogue("Hi"), reply) for reply in replies]
    for first, reply in zip(firsts, replies, strict=True):
        echoed = assistant(reply) if isinstance(reply, str) else reply
        assert say(wirelog, [user("Hi"), echoed, user("On")], "Yes").parent == first.id


def test_a_trimmed_history_stays_in_its_conversation_even_after_a_common_reply(wirelog):
    lasts = {}
    for topic in ("tea", "trains"):
        say(wirelog, dialogue(topic), f"On {topic}")
        lasts[topic] = say(wirelog, dialogue(topic, f"On {topic}", "More?"), "OK")
    for topic, last in lasts.items():
        trimmed = dialogue("[summary]", f"On {topic}", "More?", "OK", "And?")
        assert say(wirelog, trimmed, "No more").parent == last.id


def test_a_call_is_known_again_with_another_id_and_its_arguments_rewritten(wirelog):
    first = wirelog.recorded(request(user("Q0"), user("Q1")), events(calling("chatcmpl-tool-1")))
    trimmed = [calling("call1", '{"b":2,"a":1}'), {"role": "tool", "content": "50%"}]
    assert say(wirelog, trimmed, "Half").parent == first.id


def test_a_reply_that_was_cut_or_rewritten_does_not_break_the_conversation(wirelog):
    first = wirelog.recorded(request(user("Q1")), events("A long")[:2], ending=Ending.CLIENT_LEFT)
    assert say(wirelog, dialogue("Q1", "[stopped]", "Q2"), "A2").parent == first.id


def test_a_sub_agent_has_its_own_conversation_and_its_parent_goes_on(wirelog):
    first = say(wirelog, dialogue("Plan"), "I delegate", agent="main")
    fresh = say(wirelog, dialogue("Look this up"), "Found", agent="main")
    forked = say(wirelog, dialogue("Plan", "I delegate", "Your part"), "Did it", agent="helper")
    second = say(wirelog, dialogue("Plan", "I delegate", "Found"), "Done", agent="main")
    assert len({first.conversation, fresh.conversation, forked.conversation}) == 3
    assert second.parent == first.id


def test_a_session_header_names_the_conversation(wirelog):
    one, same, other = (
        say(wirelog, dialogue(line), "A", headers={"X-Session-Id": session}).conversation
        for session, line in [("s1", "Q1"), ("s1", "All new"), ("s2", "Q1")]
    )
    assert one == same != other


def test_a_stored_response_is_continued_by_its_id(wirelog):
    def respond(name, **fields):
        sent = json.dumps({"input": "Q", **fields}).encode()
        reply = json.dumps({"id": name, "status": "completed", "output": []}).encode()
        return wirelog.recorded(sent, reply, target="/v1/responses")

    first, _ = respond("resp_1"), respond("resp_2")
    assert respond("resp_3", previous_response_id="resp_1").parent == first.id


def test_a_request_without_messages_is_in_no_conversation(wirelog):
    assert wirelog.recorded(b"", b"{}", method="GET", target="/v1/models").conversation is None


@pytest.mark.parametrize("calls", [True, False])
def test_jobs_that_follow_the_same_examples_are_each_their_own(wirelog, calls):
    def shown(name):
        return [calling(name), {"role": "tool", "content": "ok"}] if calls else [assistant("Yes")]

    examples = [each for n in range(6) for each in (user(f"Example {n}"), *shown(f"example{n}"))]
    jobs = [say(wirelog, [*examples, user(f"Job {n}")], shown(f"c{n}")[0]) for n in range(10)]
    assert len({job.conversation for job in jobs}) == 10
    assert wirelog.ids(finding="any") == []
    going_on = [*examples, user("Job 9"), *shown("c9"), user("Thanks")]
    assert say(wirelog, going_on, "Welcome").parent == jobs[9].id


@pytest.mark.parametrize("first_reply", [lambda run: calling(f"c{run}"), lambda _: assistant("OK")])
def test_hundreds_of_runs_of_one_task_stay_apart(wirelog, first_reply):
    for run in range(200):
        wirelog.send(request(user("Fix it")), whole(first_reply(run)))
    for run in range(200):
        wirelog.send(request(user("Fix it"), first_reply(run), user(f"Result {run}")))
    conversations = [entry.conversation for entry in wirelog.entries()]
    assert len(set(conversations[:200])) == 200
    assert set(conversations[200:]) == set(conversations[:200])
