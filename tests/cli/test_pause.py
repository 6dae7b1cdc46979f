import pytest


@pytest.mark.parametrize(
    ("key_name", "client", "warns"),
    [
        ("laptop", "10.0.0.7", False),  # the log has the key's name in place of the address
        ("laptop", "laptop", False),
        ("laptop", "labtop", True),
        (None, "10.0.0.7", False),
        (None, "10.0.0.8", True),
    ],
)
def test_it_warns_only_of_a_client_that_the_log_would_show(wirelog, local, key_name, client, warns):
    wirelog.send(key_name=key_name)
    assert ("warning" in local("pause", "--client", client).err) == warns


def test_resume_says_what_it_resumed_and_what_is_still_paused(local):
    for agent in ("ops", "chat", "poet"):
        local("pause", "--agent", agent)
    resumed, *rest = local("resume", "--agent", "ops").out.splitlines()
    assert (resumed, len(rest)) == ("resumed the agent ops", 2)
    ran = local("resume", "--agent", "chat", "--format=json")
    assert [pause["agent"] for pause in ran.records] == ["poet"]
    assert "resumed the agent chat" in ran.err
