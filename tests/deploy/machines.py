"""Hosts as the `dgxlens_host` module would describe them."""

from dgxlens_lint.deployment import ServerSpec

OWN_CACHE = "/var/lib/dgxlens/huggingface"
HOME_CACHE = "/home/ops/.cache/huggingface"


def spec(variables=(), **more):
    return ServerSpec.parse(dict(variables, **more))


def gpu(name="NVIDIA H100", driver="580.95.05", memory_gb=85, free_gb=84, device="/dev/nvidia0"):
    return {
        "name": name,
        "driver": driver,
        "memory_gb": memory_gb,
        "free_gb": free_gb,
        "device": device,
    }


def docker(**changes):
    engine = {"installed": True, "has_toolkit": True, "error": None, "root": "/var/lib/docker"}
    return {**engine, "images": [], "containers": [], "exposed_to_reloads": [], **changes}


def listener(port, address="0.0.0.0", container=None, image=None):
    place = {"address": address, "port": port, "pids": [7], "process": "python3"}
    return {**place, "container": container, "image": image}


def caches(*, holding=None, whole=True, has_token=False, size_gb=16):
    models = {holding: {"size_gb": size_gb, "whole": whole}} if holding else {}
    return [
        {"path": OWN_CACHE, "has_token": has_token, "models": {}},
        {"path": HOME_CACHE, "has_token": False, "models": models},
    ]


def disks(free_gb, *, shared=True):
    paths = ("/var/lib/dgxlens", "/var/lib/docker", OWN_CACHE, HOME_CACHE)
    return {
        path: {"device": 0 if shared else number, "free_gb": free_gb}
        for number, path in enumerate(paths)
    }


def host(**changes):
    return {
        "distribution": "ubuntu",
        "distribution_version": "24.04",
        "architecture": "x86_64",
        "has_systemd": True,
        "is_dgx": False,
        "memory_gb": 128,
        "available_memory_gb": 120,
        "login": "ops",
        "login_uid": "1000",
        "gpus": [gpu()],
        "driver_error": None,
        "docker": docker(),
        "hf_caches": caches(),
        "stored_tokens": ["vllm"],
        "disks": disks(500),
        "listeners": [],
        "has_listen_address": True,
        "firewall_error": None,
        "has_needrestart": False,
        "units": [],
        "folders": {},
        **changes,
    }


def spark(**changes):
    gb10 = gpu("NVIDIA GB10", memory_gb=None, free_gb=None)
    return host(architecture="aarch64", is_dgx=True, gpus=[gb10], **changes)
