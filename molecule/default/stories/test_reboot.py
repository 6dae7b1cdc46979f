"""The host comes back by itself, also when its address is late."""

import httpx
import pytest
from stage import (
    ADDRESS,
    SERVICES,
    ask_for_a_call,
    deploy,
    eventually,
    jobs_up,
    logged,
    on_host,
    reboot,
    running_services,
)


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def test_all_of_it_is_back_after_a_reboot():
    before = logged("--agent", "planner")
    reboot()
    eventually(lambda: answers(f"http://{ADDRESS}:8001/health"))
    eventually(lambda: len(jobs_up()) == 6)
    assert running_services() == SERVICES
    assert on_host("curl -s 127.0.0.1:3000/api/health")
    assert not answers(f"http://{ADDRESS}:3000/api/health")
    assert not on_host("runuser -u nobody -- curl -s 127.0.0.1:8000/version", check=False)
    assert ask_for_a_call("planner")["name"] == "exec"
    eventually(lambda: len(logged("--agent", "planner")) > len(before), 120)
    assert logged("--agent", "planner")[:-1] == before != []


@pytest.mark.slow
def test_an_address_that_comes_late_at_boot_does_no_harm():
    late = "10.182.0.100"
    on_host(f"ip address replace {late}/24 dev eth0")
    output = deploy(wirelog_listen_address=late, wirelog_public_name=late)
    assert f"http://{late}:8001/v1" in output
    assert "did not answer" not in output
    assert not answers(f"http://{ADDRESS}:8001/health")

    on_host(f"ip address del {late}/24 dev eth0")
    reboot()
    eventually(lambda: "wirelog" in jobs_up() and "vllm" in jobs_up())
    on_host(f"ip address replace {late}/24 dev eth0")
    assert answers(f"http://{late}:8001/health")
    eventually(lambda: on_host("curl -s 127.0.0.1:3000/api/health", check=False))
    deploy("--tags=wirelog,grafana")
