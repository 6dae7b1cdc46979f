"""Before the first deploy."""

from stage import KEPT, deploy, on_host

TOKEN = "hf_aTokenForTheDryRun0123456789"
WEIGHTS = "/home/ops/.cache/huggingface/hub/models--google--gemma-4-E4B-it/snapshots/main"


def assert_untouched():
    places = "/etc/dgxlens /var/lib/dgxlens /opt/dgxlens /etc/systemd/system/dgxlens*"
    assert on_host(f"ls -d {places} 2>/dev/null; docker images -q", check=False) == ""
    assert not KEPT.exists()


def test_all_problems_come_in_one_report_each_with_its_fix():
    on_host("systemd-run --unit=squatter python3 -m http.server --bind 127.0.0.1 3000")
    try:
        output = deploy(
            expect=1,
            wirelog_listen_address="10.182.0.99",
            vllm_tensor_parallel_size=4,
            vllm_environment={"HF_HUB_OFFLINE": 1},
        )
    finally:
        on_host("systemctl stop squatter")
    for words in (
        "Port 3000 is held by python3",
        "Set grafana_port",
        "No interface has the address 10.182.0.99",
        "vllm_tensor_parallel_size is 4, with 2 GPUs",
        "there is no Hugging Face token",
    ):
        assert words in " ".join(output.split())
    assert_untouched()


def test_a_dry_run_shows_what_it_would_do_and_does_nothing():
    # Also for the deploys that follow: they find the weights, and need no room for them.
    on_host(f"sudo -u ops mkdir -p {WEIGHTS}; sudo -u ops touch {WEIGHTS}/model.safetensors")
    output = deploy("--check", "--diff", "-vvv", token=TOKEN)
    assert "+    --reasoning-parser gemma4" in output
    assert TOKEN not in output
    assert_untouched()
