"""What an incident reads in the history that the rollout writes."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress
from dgxlens.errors import Conflict
from dgxlens.incidents.closing import close_incident
from dgxlens.incidents.opening import open_incident
from dgxlens.records.incident import Closing, Opening
from dgxlens.records.rollout import Change, Deploy, DeployResult, RolloutMarker
from tests.recorder.wirelog import wirelog  # noqa: F401
from tests.wire.traffic import EXEC, LEAK, events, request, user


def ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


def deploy(name, minutes, *changes):
    times = {"started_at": ago(minutes), "finished_at": ago(minutes - 1)}
    return Deploy(id=name, result=DeployResult.PASSED, changes=changes, **times)


@pytest.fixture
def data(wirelog, tmp_path):  # noqa: F811
    """A leak an hour ago, among four deploys."""
    history = (
        deploy("old", 500, Change("image", "a", "b")),
        deploy("guilty", 70, Change("--reasoning-parser", None, "gemma4")),
        deploy("idle", 65),
        deploy("fix", 10, Change("--reasoning-parser", "gemma4", None)),
    )
    (tmp_path / "deploys.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(history))
    wirelog.send(request(user("Hi"), tools=[EXEC]), events(LEAK), started_at=ago(60).timestamp())
    wirelog.stop()
    file = str(tmp_path / "deployment.json")
    DataDir(wirelog.data).address.write(
        SidecarAddress(relay_url="", relay_key="", deployment_file=file)
    )
    return wirelog.data


@pytest.fixture
def opened(data):
    return open_incident(DataDir(data), Opening(subject="tool-call-leaked"), "me")


def test_the_deploy_before_is_the_suspect_and_the_one_after_is_the_fix(data, opened):
    assert opened.rounds[0].correlate.changes_before == (
        "Deploy guilty (passed) began 10 minutes before it was first seen.\n"
        "+ --reasoning-parser gemma4",
    )
    tried = close_incident(DataDir(data), opened.id, Closing(), "me")
    assert tried.rounds[0].implement.diff == "deploy fix: passed\n- --reasoning-parser gemma4"
    assert (tried.state, tried.verdict.unknown) == ("open", True)  # no server can be asked


def test_nothing_is_proven_while_a_deploy_may_yet_be_taken_back(data, opened, tmp_path):
    marker = RolloutMarker(id="next", stage="verifying", started_at=ago(1), expires_at=ago(-5))
    (tmp_path / "rollout.json").write_bytes(msgspec.json.encode(marker))
    with pytest.raises(Conflict, match="a deploy is under way"):
        close_incident(DataDir(data), opened.id, Closing(), "me")
