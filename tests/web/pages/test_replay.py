"""The Replay button, with a real sidecar in front of a server that the test meddles with."""

import socket
import threading
from urllib.parse import urlsplit

import pytest

from dgxlens.datadir import DataDir
from tests.cli.stage import LEAKED, Agent, Upstream, failing, in_turn, saying
from tests.sidecar.running import PATIENCE, Sidecar, wait_until
from tests.web.pages.document import Document
from tests.web.pages.site import Site


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    data = tmp_path_factory.mktemp("replays") / "data"
    with Upstream() as upstream, Sidecar(upstream.url, data) as sidecar:
        wait_until(sidecar.healthy, "the recorder")
        yield upstream, Site(sidecar, Agent("ops", sidecar).send())


@pytest.fixture
def replayed(stage):
    upstream, site = stage

    def against(meddle, **form):
        upstream.meddle = meddle
        return Document(site.client.post(f"/exchanges/{site.ids}/replay", data=form))

    return against


def shade(page):
    return next(each["class"] for _, each in page.tags if "headline" in each.get("class", ""))


def test_the_headline_tells_a_mended_kind_from_one_that_remains(replayed):
    text = replayed(lambda _: saying("The disk is full.<turn|>")).text

    assert f"control-token-leaked present in 5 of 5; {LEAKED} in none of 5" in text


def test_one_clean_reply_among_errors_gets_no_green_tick(replayed):
    assert shade(replayed(in_turn(saying("Fine."), *[failing()] * 4))) == "headline warn"
    assert shade(replayed(lambda _: saying("Fine."))) == "headline good"


def test_a_server_that_wants_its_own_key_can_be_given_it(stage, replayed):
    def with_a_key(_):
        has_it = stage[0].requests[-1][0].headers.get("authorization") == "Bearer its-own"
        return None if has_it else failing(401)

    assert "wants an API key of its own" in replayed(with_a_key).text
    assert "Present in 5 of 5" in replayed(with_a_key, key="its-own").text
    assert "its-own" not in stage[1].client.get("/api/v1/actions").text


def test_leaving_the_page_cancels_the_tries_that_are_left(stage):
    upstream, site = stage
    arrived, left, address = threading.Event(), threading.Event(), urlsplit(site.url)
    audit = DataDir(site.sidecar.data).audit
    upstream.requests.clear()

    def once_the_visitor_has_left(_):
        arrived.set()
        left.wait(PATIENCE)

    upstream.meddle = once_the_visitor_has_left
    with socket.create_connection((address.hostname, address.port)) as browser:
        head = f"Host: {address.netloc}\r\nAuthorization: Bearer {site.operator_token}"
        browser.sendall(f"POST /exchanges/{site.ids}/replay HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert arrived.wait(PATIENCE)
    site.client.get("/healthz")  # by now the admin port has seen it close
    left.set()

    wait_until(lambda: audit.latest(1)[0].result == "failed", "the replay's end")
    assert len(upstream.requests) == 1
