import json
import signal
import subprocess
import sys
import webbrowser

import httpx
import pytest

from dgxlens.deploy import hosts
from tests.sidecar.running import Sidecar
from tests.sidecar.traffic import Model, ask
from tests.web.admin import TOKEN, admin_port
from tests.web.pages import scenes
from tests.web.pages.document import Document


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with Model() as model, Sidecar(model.url, tmp_path_factory.mktemp("open") / "data") as sidecar:
        ask(sidecar, "reader")
        [sidecar.entry] = sidecar.wait_for_log(1)
        yield sidecar


@pytest.fixture
def browsed(monkeypatch):
    """The links that a browser was given."""
    links = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(webbrowser, "open", lambda link: not links.append(link))
    return links


def deploy(name, url, token):
    port = int(url.rpartition(":")[2])
    record = {"name": name, "admin_port": port, "connection": "local", "address": "", "user": ""}
    hosts.keep(name, "default", {"admin-token": token, "host.json": json.dumps(record)})


def test_the_link_logs_one_browser_in_and_holds_no_token(dgxlens, sidecar, browsed):
    ran = dgxlens("open", "--data", sidecar.data)
    assert (ran.status, browsed) == (0, [ran.out.strip()])
    for file in sidecar.data.glob("*-token"):
        assert file.read_text().strip() not in ran.out + ran.err
    with httpx.Client(trust_env=False, timeout=60) as first:
        assert first.get(browsed[0]).headers["location"] == "/"
        assert first.get(f"{sidecar.admin_url}/api/v1/exchanges").status_code == 200
    assert httpx.get(browsed[0], trust_env=False, timeout=60).status_code == 401


def test_without_a_browser_the_link_is_printed(dgxlens, sidecar, browsed):
    token = sidecar.data / "read-token"
    ran = dgxlens("open", "--no-browser", "--url", sidecar.admin_url, "--token-file", token)
    assert ran.out.startswith(f"{sidecar.admin_url}/login?code=")
    assert (browsed, "works once" in ran.err) == ([], True)


def test_an_id_chooses_its_host_and_its_view(dgxlens, sidecar, browsed, wirelog):
    wirelog.recorded()
    with admin_port(wirelog.data) as other:
        deploy("north", other, TOKEN)
        deploy("south", sidecar.admin_url, sidecar.admin_token)
        assert "chosen with --host" in dgxlens("open", "south").err
        for view, name in ("exchanges", "id"), ("conversations", "conversation"):
            link = dgxlens("open", sidecar.entry[name]).out.strip()
            assert link.startswith(sidecar.admin_url)
            assert link.endswith(f"next=/{view}/{sidecar.entry[name]}")


def test_several_hosts_share_one_home_that_leads_to_each(sidecar, wirelog, closed_url):
    scenes.leak(wirelog)
    wirelog.record()
    command = [sys.executable, "-m", "dgxlens", "open", "--no-browser"]
    browser = httpx.Client(trust_env=False, timeout=60, follow_redirects=True)
    with admin_port(wirelog.data) as leaking, browser:
        deploy("east", sidecar.admin_url, sidecar.admin_token)
        deploy("north", leaking, TOKEN)
        deploy("south", leaking, "rotated-since")
        deploy("west", closed_url, TOKEN)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as opened:
            try:
                link = opened.stdout.readline().strip()
                root = link.partition("/login")[0]
                for closed in ("/", "/host?name=north"):
                    assert browser.get(root + closed).url.path == "/login"
                home = Document(browser.get(link), 200)
                assert "Something is wrong" in home.text
                assert "It gives no answer. Cannot reach west" in home.text
                assert home.text.index("north") < home.text.index("west") < home.text.rindex("east")

                there = browser.get(root + home.link("of findings (new)"))
                assert (there.status_code, str(there.url)) == (200, f"{leaking}/#patterns")

                assert "South does not know this token" in home.text
                deploy("south", leaking, TOKEN)
                assert "does not know this token" not in browser.get(root).text
            finally:
                opened.send_signal(signal.SIGINT)


def test_a_folder_with_no_sidecar_has_no_page(dgxlens, wirelog):
    wirelog.stop()
    ran = dgxlens("open", "--data", wirelog.data)
    assert (ran.status, "no sidecar is running" in ran.err) == (2, True)


def test_grafana_opens_on_the_host_that_runs_it(dgxlens, browsed):
    def deploy_grafana(name, port):
        way = {"name": name, "admin_port": port, "connection": "local", "address": "", "user": ""}
        hosts.keep(name, "default", {"grafana.json": json.dumps(way)})

    assert "no Grafana is deployed" in dgxlens("open", "--grafana").err
    deploy_grafana("north", 3000)
    ran = dgxlens("open", "--grafana")
    assert (ran.status, browsed) == (0, ["http://127.0.0.1:3000"])
    assert str(hosts.folder_of("north") / "grafana-password") in ran.err
    deploy_grafana("south", 3001)
    assert "--host: north, south" in dgxlens("open", "--grafana").err
    assert dgxlens("open", "--grafana", "--host", "south").out == "http://127.0.0.1:3001\n"
