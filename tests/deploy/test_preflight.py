import pytest

from dgxlens.deploy import preflight
from dgxlens.deploy.host import plan_on
from dgxlens.errors import UserError
from tests.deploy.machines import caches, disks, docker, gpu, host, listener, spark, spec

MODEL = "google/gemma-4-E4B-it"
PORTS = {"vllm_port": (8000, "dgxlens-vllm"), "grafana_port": (3000, "dgxlens-grafana")}


def needs(machine, settings=None, **changes):
    plan = plan_on(spec(settings or {}), machine)
    return preflight.Needs({"default": plan}, PORTS, "0.0.0.0", False, False)._replace(**changes)


def report(machine, settings=None, skip=(), **changes):
    return preflight.report(machine, needs(machine, settings, **changes), skip)


@pytest.mark.parametrize(
    ("machine", "settings", "words"),
    [
        (host(distribution_version="20.04"), {}, "os: ubuntu 20.04 is not supported"),
        (host(distribution="rocky"), {}, "os: rocky"),
        (host(architecture="ppc64le"), {}, "no images for ppc64le"),
        (host(has_systemd=False), {}, "systemd is not running"),
        (host(gpus=[], driver_error="version mismatch"), {}, "driver: No GPU can be used: version"),
        (host(gpus=[gpu(driver="550.54")]), {}, "needs driver 580 or later, and this is 550.54"),
        (host(docker=docker(error="Cannot connect")), {}, "systemctl enable --now docker"),
        (host(docker=docker(has_toolkit=False, containers=["db"])), {}, "would stop db"),
        (host(listeners=[listener(3000, container="webui")]), {}, "held by container webui"),
        (host(listeners=[listener(8000)]), {}, "vllm_managed: false"),
        (host(has_listen_address=False), {}, "No interface has"),
        (host(firewall_error="no owner match"), {}, "firewall: iptables cannot close"),
        (host(disks=disks(40)), {}, "disk: About 44 GB are needed"),
        (host(gpus=[gpu(memory_gb=12, free_gb=12)]), {}, "takes about 16 GB, and vLLM may use 11"),
        (host(gpus=[gpu(free_gb=30)]), {}, "will ask for 76 GB, and 30 are free"),
        (spark(available_memory_gb=50), {}, "will ask for 77 GB, and 50 are free"),
        (host(gpus=[], memory_gb=8), {}, "memory: google/gemma-4-E2B-it takes about 10 GB"),
        (
            host(hf_caches=caches(holding="a/b", size_gb=200)),
            {"vllm_model": "a/b"},
            "takes about 200 GB",
        ),
        (host(), {"vllm_tensor_parallel_size": 2}, "is 2, with 1 GPUs"),
    ],
)
def test_a_problem_is_reported_alone_with_its_fix(machine, settings, words):
    text = report(machine, settings)
    assert words in text
    assert text.count("\n  fix: ") == 1


@pytest.mark.parametrize(
    ("machine", "settings"),
    [
        (spark(), {}),
        (host(gpus=[]), {}),
        (host(distribution="debian", distribution_version=""), {}),
        (host(gpus=[gpu(driver="550.54")]), {"vllm_version": "0.19.1"}),
        (host(gpus=[gpu(driver="550.54")]), {"vllm_image": "vllm/vllm-openai:v0.31.0-cu129"}),
        (host(docker=docker(installed=False, has_toolkit=False)), {}),
        (host(listeners=[listener(3000, container="dgxlens-grafana"), listener(3001)]), {}),
        (host(disks=disks(40, shared=False)), {}),
        (host(disks=disks(20), docker=docker(images=["vllm/vllm-openai:v0.31.0"])), {}),
        (host(gpus=[gpu(free_gb=5)], docker=docker(containers=["dgxlens-vllm"])), {}),
    ],
)
def test_a_host_that_will_do_has_no_problem(machine, settings):
    assert report(machine, settings) == ""


def test_a_vllm_that_is_not_ours_needs_no_memory_or_room_for_weights():
    machine = host(stored_tokens=[], gpus=[gpu(free_gb=1)], disks=disks(5))
    assert report(machine).count("fix: ") == 2
    assert report(machine, servers={"default": None}) == ""


def test_two_services_cannot_share_a_port():
    assert "both 8000" in report(host(), ports={**PORTS, "wirelog_port": (8000, "dgxlens-wirelog")})


def test_what_is_skipped_or_unknown_is_said():
    machine = host(distribution="rocky")
    assert report(machine, skip=["os"]) == ""
    notes = preflight.unchecked(machine, needs(machine, {"vllm_model": "a/b"}), ["os"])
    assert [note.partition(":")[0] for note in notes] == ["os", "disk, memory"]
    with pytest.raises(UserError, match="The checks: os, driver"):
        report(machine, skip=["system"])


@pytest.mark.parametrize(
    ("cached", "settings", "is_noted"),
    [
        (caches(), {}, True),
        (caches(holding=MODEL, whole=False), {}, True),
        (caches(holding=MODEL), {}, False),
        (caches(has_token=True), {}, False),
        (caches(), {"vllm_model": "/srv/gemma-4-E4B-it"}, False),
    ],
)
def test_a_download_without_a_token_is_noted_and_not_refused(cached, settings, is_noted):
    machine = host(stored_tokens=[], hf_caches=cached)
    assert report(machine, settings) == ""
    assert ("HF_TOKEN" in str(preflight.unchecked(machine, needs(machine, settings)))) == is_noted


def test_iptables_need_not_work_where_the_firewall_is_turned_off():
    assert report(host(firewall_error="no owner match"), firewall=False) == ""
