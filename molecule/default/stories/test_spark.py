"""The host as like a Spark under Ubuntu as it can be made."""

import pytest
from stage import ask_for_a_call, deploy, dgxlens, on_host

pytestmark = pytest.mark.slow

# The devices have numbers that no driver answers to.
DISGUISE = """
touch /run/is-a-spark
mount -t tmpfs tmpfs /proc/driver
mkdir -p /proc/driver/nvidia/gpus/000f:01:00.0 /etc/needrestart/conf.d
printf 'Device Minor: \\t 0\\n' >/proc/driver/nvidia/gpus/000f:01:00.0/information
minor=0
for name in 0 ctl -uvm -uvm-tools; do mknod /dev/nvidia$name c 60 $((minor++)); done
weights=/home/ops/.cache/huggingface/hub/models--nvidia--Gemma-4-26B-A4B-NVFP4/snapshots/main
mkdir -p $weights; touch $weights/model.safetensors
"""
# This machine has less memory than a Spark.
SMALL = {"vllm_gpu_memory_utilization": 0.05, "vllm_model_size_gb": 0.1}


@pytest.fixture(scope="module", autouse=True)
def spark():
    on_host(DISGUISE)
    yield
    on_host("rm /run/is-a-spark; umount /proc/driver")
    deploy()
    on_host("rm /dev/nvidia*")


def test_a_model_of_unknown_size_is_refused():
    output = deploy("--tags=vllm", expect=1, vllm_model="Qwen/Qwen3-235B-A22B")
    assert "vllm_model_size_gb" in output


def test_its_defaults_start_and_keep_the_gpu_through_a_reload():
    assert "serves nvidia/Gemma-4-26B-A4B-NVFP4" in deploy(**SMALL)
    assert "--max-num-seqs" in on_host("docker inspect dgxlens-vllm")
    assert ask_for_a_call("sparky")["name"] == "exec"
    on_host("systemctl daemon-reload")
    for name in ("vllm", "gpu-exporter"):
        opening = on_host(f"docker exec dgxlens-{name} cat /dev/nvidia0 2>&1", check=False)
        assert "No such device" in opening  # it got as far as the missing driver
    assert "^dgxlens-" in on_host("cat /etc/needrestart/conf.d/dgxlens.conf")


def test_after_the_firewall_is_flushed_status_says_so_and_a_deploy_closes_it_again():
    on_host("iptables -F INPUT; iptables -F OUTPUT")
    assert "dgxlens-vllm runs without its firewall rule" in dgxlens("status").stdout
    deploy(**SMALL)
    assert on_host("iptables -S | grep -c 'comment dgxlens-'") == "6"

    on_host("ip6tables -F INPUT")
    assert "dgxlens-grafana runs without its firewall rule" in dgxlens("status").stdout
    deploy("--tags=grafana", **SMALL)
    assert "comment dgxlens-grafana" in on_host("ip6tables -S")
