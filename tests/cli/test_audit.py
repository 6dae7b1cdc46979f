"""The action log names the person, whichever way a command reached the sidecar."""

import httpx
import pytest

from tests.cli.test_sources import deploy
from tests.recorder.wirelog import Wirelog
from tests.web.admin import TOKEN, admin_port
from tests.web.door import door, visitor

MUTE = ("mute", "stalled", "--agent=ops", "--reason=slow", "--until=1d")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "zoë")
    with Wirelog(tmp_path / "data") as wirelog:
        wirelog.send(agent="ops")
    return wirelog.data


@pytest.fixture
def actions(dgxlens, data):
    return lambda *flags: (
        dgxlens("incident", "actions", "--format=json", "--data", data, *flags).records
    )


def test_what_is_done_with_the_data_folder_is_logged(dgxlens, data, actions):
    unmute, erase = (*MUTE[:3], "--remove"), ("erase", "--agent=ops", "--yes")
    for words in (MUTE, unmute, ["rescan"], ("backup", data.with_name("copy")), erase):
        assert dgxlens(*words, "--data", data).status == 0
    assert [each["what"].replace("/api/v1", "") for each in actions("--by=local:zoë")] == [
        "PUT /mutes",
        "DELETE /mutes",
        "POST /rescan",
        "GET /backup",
        "DELETE /exchanges",
    ]


def test_a_deployed_host_names_the_person_beside_the_shared_token(dgxlens, data, actions):
    with admin_port(data) as url:
        deploy("north", url)
        assert dgxlens(*MUTE).status == 0
        httpx.post(f"{url}/api/v1/rescan", headers={"Authorization": f"Bearer {TOKEN}"})
    assert [each["by"] for each in actions("--by=admin")] == ["ssh:zoë", "admin"]


def test_a_lesser_token_cannot_act_in_another_name(data, actions):
    headers = {"X-Dgxlens-User": "ann"}
    visitor(door(data), "operate").delete("/api/v1/mutes?kind=a&agent=b", headers=headers)
    assert [each["by"] for each in actions()] == ["operater"]
