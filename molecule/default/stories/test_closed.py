"""What a stranger on the network, a login on the host or a broken container can get at."""

import json
import re
import socket

import httpx
import pytest
from stage import (
    ADDRESS,
    ROOT,
    SERVICES,
    eventually,
    kept,
    logged,
    on_host,
    running_services,
    through_ssh,
)

SSH = 22
PATHS = (
    *("/", "/metrics", "/version", "/openapi.json", "/docs"),
    *("/v1/models", "/agent/stranger/v1/models", "/invocations", "/tokenize"),
    *("/log", "/api/v1/exchanges", "/api/v1/patterns", "/scrape/vllm", "/scrape/node"),
    *("/api/search", "/api/datasources"),
)
LOOPBACK_ONLY = {
    8000: "/version",
    9090: "/api/v1/query?query=up",
    9093: "/api/v2/silences",
    9100: "/metrics",
    9401: "/metrics",
}
# An interface of Tailscale's name and addresses, with a namespace at its far end.
TAILNET = """
ip netns add peer
ip link add tailscale0 type veth peer name eth0 netns peer
ip address add 100.64.0.1/24 dev tailscale0; ip link set tailscale0 up
ip -n peer address add 100.64.0.2/24 dev eth0; ip -n peer link set eth0 up
"""


def bearer(secret):
    return {"Authorization": f"Bearer {kept(secret)}"}


def statuses(who, urls):
    """As curl prints them, so 000 is no answer."""
    lines = [
        f"{who} curl -s -m 20 -o /dev/null -w '%{{http_code}} ' '{url}' || true" for url in urls
    ]
    return on_host("\n".join(lines)).split()


def answers(port):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((ADDRESS, port)) == 0


@pytest.fixture(scope="module")
def open_ports():
    return set(filter(answers, range(1, 65536)))


def test_only_the_ports_that_the_docs_list_answer(open_ports):
    page = (ROOT / "docs/security.md").read_text()
    listed = re.findall(r"^\| (\d+) \|[^|]*\| the network \|", page, re.MULTILINE)
    assert open_ports == {SSH, *map(int, listed)} == {SSH, 8001, 8002}
    assert [line for line in on_host("ss -Hlun").splitlines() if " 127." not in line] == []


@pytest.mark.parametrize("credentials", [{}, {"Authorization": "Bearer a-guess"}])
def test_none_of_them_gives_data_without_credentials(open_ports, credentials):
    headers = {**credentials, "X-Forwarded-For": "127.0.0.1"}
    with httpx.Client(headers=headers, timeout=30) as stranger:
        replies = [
            stranger.get(f"http://{ADDRESS}:{port}{path}")
            for port in open_ports - {SSH}
            for path in PATHS
        ]
    for reply in replies:
        is_sent_to_log_in = reply.headers.get("Location", "").startswith("/login")
        assert is_sent_to_log_in or reply.status_code in (401, 403, 404, 429), reply.url
        assert not re.search("gemma|df -h|_total", reply.text), reply.url


def test_agents_heartbeats_and_scrapes_pass_in_clear_text():
    def ask(method, place, secret):
        return httpx.request(
            method, f"http://{ADDRESS}:{place}", headers=bearer(secret), timeout=60
        )

    assert '"default"' in ask("GET", "8001/v1/models", "api-key").text
    assert "_total" in ask("GET", "8002/scrape/node", "scrape-token").text
    assert "_total" in ask("GET", "8002/metrics", "scrape-token").text
    # The shipped budget has no job, which only the operation itself can say.
    assert "no job is named sync" in ask("POST", "8002/api/v1/heartbeats/sync", "api-key").text


def test_what_reads_prompts_or_logs_in_needs_ssh():
    eventually(lambda: logged("--agent", "planner"))
    for secret in ("read-token", "operator-token", "admin-token"):
        for path in ("/api/v1/exchanges", "/log", "/metrics"):
            reply = httpx.get(f"http://{ADDRESS}:8002{path}", headers=bearer(secret), timeout=60)
            assert (reply.status_code, "dgxlens open" in reply.text) == (403, True), path
    login = httpx.post(f"http://{ADDRESS}:8002/login", data={"token": kept("read-token")})
    assert (login.status_code, dict(login.cookies)) == (403, {})

    with through_ssh(8002, headers=bearer("read-token")) as page:
        assert "planner" in page.get("/api/v1/exchanges").text
    with through_ssh(3000, auth=("admin", kept("grafana-password"))) as grafana:
        assert grafana.get("/api/search").status_code == 200


def test_over_tailscale_the_page_and_grafana_answer():
    on_host(TAILNET)
    try:
        urls = ["http://100.64.0.1:8002/login", "http://100.64.0.1:3000/api/health"]
        assert statuses("nsenter --net=/run/netns/peer", urls) == ["200", "200"]
    finally:
        on_host("ip link delete tailscale0; ip netns delete peer")


def test_a_login_outside_the_docker_group_gets_no_model_no_metric_and_no_silence():
    on_host("id agent || useradd agent; id helper || useradd --groups docker helper")
    urls = [f"http://127.0.0.1:{port}{path}" for port, path in LOOPBACK_ONLY.items()]
    assert statuses("runuser -u helper --", urls) == ["200"] * 5
    for user in ("agent", "nobody", "ops"):
        assert statuses(f"runuser -u {user} --", urls) == ["000"] * 5

    places = (
        "8001/v1/models",
        "8002/metrics",
        "8002/scrape/vllm",
        "8002/api/v1/exchanges",
        "3000/api/search",
    )
    urls = [f"http://127.0.0.1:{place}" for place in places]
    assert statuses("runuser -u agent --", urls) == ["401"] * 5


def test_root_can_still_make_a_silence():
    amtool = "docker exec dgxlens-alertmanager amtool --alertmanager.url=http://127.0.0.1:9093"
    on_host(f"{amtool} silence add host=elsewhere --duration=1m --author=me --comment=maintenance")
    assert "elsewhere" in on_host(f"{amtool} silence query")


def test_containers_are_confined_and_their_logs_rotate():
    assert running_services() == SERVICES
    for container in json.loads(on_host("docker inspect $(docker ps -q)")):
        name, given = container["Name"], container["HostConfig"]
        assert given["LogConfig"]["Type"] == "local", name  # which rotates by default
        assert not given["Privileged"], name
        if name != "/dgxlens-vllm":
            assert re.fullmatch(r"[1-9]\d*:\d+", container["Config"]["User"]), name
            assert (given["ReadonlyRootfs"], given["CapDrop"]) == (True, ["ALL"]), name
        sources = {mount["Source"] for mount in container["Mounts"]}
        assert not sources & {"/run", "/var/run", "/run/docker.sock", "/var/run/docker.sock"}, name


def test_the_node_exporter_sees_the_hosts_files_but_cannot_use_dockers_socket():
    socket_file = "/host/run/docker.sock"
    script = f"test -S {socket_file} && ! test -w {socket_file}"
    on_host(f"docker exec dgxlens-node-exporter sh -c '{script}'")
