from types import SimpleNamespace

import pytest

from dgxlens.deploy.host import cache_for, plan_on
from dgxlens.deploy.servers import docker_options
from tests.deploy.machines import HOME_CACHE, OWN_CACHE, caches, gpu, host, spark, spec
from tests.deploy.test_roles import module

inspection = module("_common/library/dgxlens_host.py")


@pytest.mark.parametrize(
    ("machine", "profile", "model", "share", "parallel"),
    [
        (spark(), "spark", "nvidia/Gemma-4-26B-A4B-NVFP4", 0.6, 1),
        (host(is_dgx=True, gpus=[gpu()] * 8), "dgx", "google/gemma-4-31B-it", 0.9, 2),
        (host(), "generic", "google/gemma-4-E4B-it", 0.9, 1),
        (host(gpus=[], driver_error="broken"), "generic", "google/gemma-4-E4B-it", 0.9, 1),
        (host(gpus=[]), "cpu", "google/gemma-4-E2B-it", None, 1),
    ],
)
def test_the_profile_follows_from_the_hosts_facts(machine, profile, model, share, parallel):
    plan = plan_on(spec(), machine)
    assert (plan.profile, plan.model) == (profile, model)
    assert (plan.memory_share, plan.tensor_parallel_size) == (share, parallel)


def test_a_profile_that_is_named_wins_over_the_facts():
    machine = host(gpus=[gpu()] * 4)
    plan = plan_on(spec(vllm_profile="CPU", vllm_model="some/model"), machine)
    assert (plan.profile, plan.tensor_parallel_size) == ("cpu", 1)
    assert "--gpus=all" not in docker_options(plan, machine)


def test_weights_in_a_home_are_used_and_others_are_not_downloaded_there():
    machine = host(hf_caches=caches(holding="google/gemma-4-E4B-it"))
    assert cache_for(machine, "google/gemma-4-E4B-it")["path"] == HOME_CACHE
    assert cache_for(machine, "google/gemma-4-31B-it")["path"] == OWN_CACHE


def test_a_model_and_a_template_on_the_host_are_mounted_and_the_images_template_is_not():
    def mounts(**settings):
        options = docker_options(plan_on(spec(settings), host()), host())
        return [option.rpartition("dst=")[2] for option in options if "--mount" in option]

    assert mounts() == []
    assert mounts(vllm_model="/srv/gemma-4-31B-it", vllm_chat_template="/srv/mine.jinja") == [
        "/srv/gemma-4-31B-it",
        "/srv/mine.jinja",
    ]


def test_vllm_names_the_devices_of_its_own_gpus_which_need_not_have_their_numbers(tmp_path):
    for bus, minor in (("0000:b7:00.0", 0), ("0000:0f:00.0", 2)):
        (tmp_path / bus).mkdir()
        (tmp_path / bus / "information").write_text(f"IRQ: \t 9\nDevice Minor: \t {minor}\n")
    machine = host(gpus=[gpu(device=path) for path in inspection.gpu_devices(tmp_path)])
    options = docker_options(plan_on(spec(vllm_gpus=[0]), machine), machine)
    assert [one.removeprefix("--device=/dev/") for one in options if "--device=" in one] == [
        "nvidiactl",
        "nvidia-uvm",
        "nvidia-uvm-tools",
        "nvidia2",
    ]


def test_no_device_is_named_where_the_driver_tells_of_none():
    machine = host(gpus=[gpu(device=None)])
    assert "--device" not in str(docker_options(plan_on(spec(), machine), machine))


@pytest.mark.parametrize(
    ("config", "is_exposed"),
    [
        ({"DeviceRequests": [{"Driver": ""}], "Devices": []}, True),
        ({"DeviceRequests": None, "Runtime": "nvidia"}, True),
        ({"DeviceRequests": [{"Driver": ""}], "Devices": [{"PathOnHost": "/dev/nvidia0"}]}, False),
        ({"DeviceRequests": [{"Driver": "cdi"}]}, False),
        ({"DeviceRequests": None, "Devices": None, "Runtime": "runc"}, False),
    ],
)
def test_a_container_is_exposed_to_reloads_if_only_the_hook_gave_it_a_gpu(config, is_exposed):
    assert inspection.has_gpus_by_the_hook_alone({"HostConfig": config}) is is_exposed


@pytest.mark.parametrize(
    ("driver", "containerd", "place"),
    [
        (["Backing Filesystem", "extfs"], 'root = "/srv/c"', "/raid/docker"),
        (["driver-type", "io.containerd.snapshotter.v1"], '#root = "/a"', "/var/lib/containerd"),
        (["driver-type", "io.containerd.snapshotter.v1"], "version = 3\nroot = '/srv/c'", "/srv/c"),
    ],
)
def test_room_for_images_is_sought_where_this_docker_keeps_them(driver, containerd, place):
    info = {"DockerRootDir": "/raid/docker", "DriverStatus": [driver]}
    assert inspection.place_of_images(info, containerd) == place


@pytest.mark.parametrize(
    ("iptables", "answer", "has_docker", "error"),
    [
        ("iptables", (0, "", "# Warning: legacy tables present"), True, None),
        (
            "iptables",
            (4, "", "Extension owner\nnot supported"),
            True,
            "Extension owner not supported",
        ),
        ("iptables", (1, "", "unshare: unshare failed"), True, None),
        (None, None, True, "it is not installed"),
        (None, None, False, None),
    ],
)
def test_only_what_iptables_itself_refuses_counts_against_it(iptables, answer, has_docker, error):
    machine = SimpleNamespace(get_bin_path=lambda _: iptables, run_command=lambda _: answer)
    assert inspection.firewall_error(machine, has_docker) == error
