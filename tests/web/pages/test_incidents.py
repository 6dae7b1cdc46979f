from datetime import UTC, datetime

from msgspec.structs import replace

from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.operations.incidents import CloseRequest, close_incident, open_incident
from dgxlens.records.incident import Incident, Opening, State
from dgxlens.records.own import REPLAY, REPLAY_HEADER
from dgxlens.records.replay import TRIES
from tests.cli.stage import Agent, Upstream
from tests.sidecar.running import Sidecar, wait_until
from tests.web.door import door, visitor
from tests.web.pages import scenes


def test_a_fixed_incident_has_an_artefact_for_each_step(site, visit):
    page = visit(f"/incidents/{site.ids.incident}")

    assert [each["class"] for _, each in page.tags if each.get("aria-hidden") == "true"][-7:] == [
        "stop good"
    ] * 7
    assert "Proven." in page.text
    assert f"/exchanges/{site.ids.hostile}" in page.links
    postmortem = site.client.get(page.link("post-mortem")).text
    assert postmortem == site.client.get(f"/api/v1/incidents/{site.ids.incident}/postmortem").text


def test_a_refused_proof_is_said_first_with_what_to_do_next(site, visit):
    text = visit(f"/incidents/{site.ids.refused}").text

    assert text.index("was refused") < text.index("Query")
    assert "Round 1: refused" in text
    assert "It is back at the first step" in text
    assert f"dgxlens incident close {site.ids.refused}" in text
    assert "--url" not in text


def test_commands_name_a_sidecar_that_was_not_deployed(wirelog, look):
    times = dict.fromkeys(("began_at", "detected_at"), datetime.now(UTC))
    with (shelf := DataDir(wirelog.data).incidents).locked():
        shelf["inc-1"].write(
            Incident(id="inc-1", title="t", state=State.OPEN, caught_by="", **times)
        )

    text = look("/incidents/inc-1").text

    assert "incident close inc-1 \\ --unproven" in text  # it has nothing to rerun
    assert (text.count("--url http://localhost"), "$DGXLENS_TOKEN" in text) == (2, True)


def test_the_registry_lists_open_ones_first_and_counts_wrong_suspects(site, visit):
    page = visit("/incidents")

    listed = [link.removeprefix("/incidents/") for link in page.links]
    assert listed.index(site.ids.refused) < listed.index(site.ids.incident)
    assert "First suspect wrong1 of 2" in page.text
    assert "a user17 days8 days" in page.text
    assert "entered by hand" in visit(page.link("mail token")).text


def test_one_that_cannot_be_read_is_not_taken_for_none(wirelog, look):
    (wirelog.data / "incidents").mkdir()
    (wirelog.data / "incidents/inc-1.json").write_text("{")

    text = look("/incidents").text

    assert "could not be read" in text
    assert "No incident yet" not in text


def test_one_opened_on_the_page_is_replayed_as_by_command(tmp_path):
    with Upstream() as upstream, Sidecar(upstream.url, tmp_path / "data") as sidecar:
        wait_until(sidecar.healthy, "the recorder")
        leak, operator = Agent("ops", sidecar).send(), visitor(door(sidecar.data), "operate")
        opened = operator.post(f"/exchanges/{leak}/incident").headers["location"]
        [first] = operator.get(f"/api/v1{opened}").json()["rounds"]

    assert first["query"]["reproduced"]["present"] == TRIES


def test_an_exchange_leads_to_its_incident(site, visit):
    assert f"/incidents/{site.ids.refused}" in visit(f"/exchanges/{site.ids.leak}").links


def test_the_lead_is_what_holds_now(wirelog, look):
    sidecar = LocalClient(wirelog.data)
    look(f"/exchanges/{(leak := scenes.leak(wirelog))}")
    name = sidecar.call(open_incident, Opening(subject=leak, tries=0)).id
    refused = sidecar.call(close_incident, CloseRequest(id=name))
    assert "was refused" in look(f"/incidents/{name}").text

    sidecar.call(close_incident, CloseRequest(id=name, state=State.UNPROVEN, reason="It is over."))
    assert "was refused" not in look(f"/incidents/{name}").text

    proven = replace(refused.rounds[0], verify=replace(refused.verdict, proven=True))
    sidecar.folder.incidents[name].update(lambda kept: replace(kept, rounds=(proven,)))
    scenes.leak(wirelog)
    text = look(f"/incidents/{name}").text
    assert text.index("It has reopened") < text.index("Round 2") < text.index("and it came back")


def test_one_opened_on_a_replays_try_is_about_the_agent(wirelog, look):
    leak = scenes.leak(wirelog)
    tried = scenes.leak(wirelog, headers={REPLAY_HEADER: leak}, agent=REPLAY)
    wirelog.record()

    opened = LocalClient(wirelog.data).call(open_incident, Opening(subject=tried, tries=0))

    assert (opened.rounds[0].query.agents, tried in opened.rounds[0].query.originals) == (
        ("ops",),
        False,
    )
