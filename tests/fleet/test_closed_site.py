"""A DGX with two models and no internet: a registry with a login, weights in a folder, a vault."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.fleet.site import CONTROLLER, WORK, Site, eventually

pytestmark = pytest.mark.slow

REGISTRY = f"{CONTROLLER}:18251"
PASSWORD = "the-registrys-password"
PASSWORD_BY_BCRYPT = "$2b$04$wG3RG./du8xO06lhPZfneeQXRxYMBDFkzwhTXiipQbhG8nd7fnwfK"
GATEWAY_KEY = "a-key-from-the-vault"
MODEL = "/srv/models/gemma-4-E4B-it"
CODER = {"name": "coder", "vllm_gpus": [1], "vllm_version": "0.19.0", "vllm_port": 8010}
CODER |= {"wirelog_port": 8011, "wirelog_admin_port": 8012}
SETTINGS = {
    "preflight_registry": REGISTRY,
    "preflight_registry_username": "ops",
    "vllm_model": MODEL,
    "vllm_instances": [{"name": "default", "vllm_gpus": [0]}, CODER],
}
VAULTED = ("--", "--vault-password-file", "vault-password")


@pytest.fixture(scope="module")
def dgx(boot):
    box = boot(3)
    box.run(f"""
        echo '{json.dumps({"insecure-registries": [REGISTRY]})}' >/etc/docker/daemon.json
        systemctl restart docker
        rm -r /home/ops/.cache; mkdir -p {MODEL}; touch {MODEL}/model.safetensors
    """)
    return box


@pytest.fixture(scope="module")
def site(dgx, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), [dgx])
    logins = site.write("htpasswd", f"ops:{PASSWORD_BY_BCRYPT}\n")
    config = yaml.safe_load((WORK / "registry.yml").read_text())
    config |= {"http": {"addr": REGISTRY}}
    config |= {"auth": {"htpasswd": {"realm": "test", "path": str(logins)}}}
    serve = [WORK / "debs/root/usr/bin/docker-registry", "serve", site.write("registry", config)]
    in_the_network = ["ip", "netns", "exec", "dgxlens-controller", *serve]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(in_the_network, **quiet) as registry:
        yield site
        registry.terminate()


def put_in_the_vault(site, **secrets):
    password = site.write("vault-password", "open sesame\n")
    vault = site.write("inventory/group_vars/all/vault.yml", secrets)
    encrypt = ["-m", "ansible", "vault", "encrypt", "--vault-password-file", password, vault]
    subprocess.run([sys.executable, *encrypt], check=True, capture_output=True, input="")


def ports_in_the_log(site):
    return [one["server"].rpartition(":")[2] for one in site.logged("--agent", "planner")]


def test_servers_that_overlap_are_refused_before_anything_changes(site, dgx):
    site.set(**SETTINGS | {"vllm_instances": [{"name": "default"}, CODER]})
    assert "default and coder share GPU 1" in site.dgxlens("deploy", expect=1).stdout
    assert dgx.run("ls -d /etc/dgxlens", check=False) == ""


def test_a_wrong_login_is_named_as_the_cause(site):
    site.set(**SETTINGS, preflight_registry_password="a-wrong-password")
    output = site.dgxlens("deploy", expect=1).stdout
    assert "preflight_registry" in output
    assert "a-wrong-password" not in output


def test_each_server_gets_its_own_gpu_sidecar_and_key(site, dgx):
    site.set(**SETTINGS)
    put_in_the_vault(
        site, preflight_registry_password=PASSWORD, wirelog_api_keys={"gateway": GATEWAY_KEY}
    )
    output = site.dgxlens("deploy", *VAULTED, "-vvv", "--diff").stdout
    traces = output + dgx.run("journalctl --no-pager; cat /root/.docker/* || true")
    assert [secret for secret in (PASSWORD, GATEWAY_KEY) if secret in traces] == []

    for container, gpu in (("dgxlens-vllm", "0"), ("dgxlens-vllm-coder", "1")):
        [found] = json.loads(dgx.run(f"docker inspect {container}"))
        assert found["HostConfig"]["DeviceRequests"][0]["DeviceIDs"] == [gpu]
    default_key, coder_key = site.kept(dgx, "api-key"), site.kept(dgx, "servers/coder/api-key")
    assert dgx.calls_a_tool(default_key, "planner")
    assert dgx.calls_a_tool(coder_key, "planner", port=8011)
    assert dgx.calls_a_tool(GATEWAY_KEY, "tenant", port=8011)
    assert dgx.fetch(8011, "/v1/models", default_key)[0] == 401

    eventually(lambda: len(site.logged("--agent", "planner")) == 2)
    assert ports_in_the_log(site) == ["8000", "8010"]
    eventually(lambda: len(dgx.query("up{job='vllm'} == 1")) == 2)


def test_rotation_ends_the_old_secrets_and_stops_no_server(site, dgx):
    def reads_the_log(token):
        curl = "curl -s -o /dev/null -w '%{http_code}' 127.0.0.1:8002/api/v1/exchanges"
        return int(dgx.run(f"{curl} -H 'Authorization: Bearer {token}'"))

    def answers():
        return [
            dgx.fetch(8001, "/v1/models", secrets["api-key"])[0],
            reads_the_log(secrets["read-token"]),
            reads_the_log(secrets["admin-token"]),
        ]

    names = ("api-key", "read-token", "admin-token")
    secrets = {name: site.kept(dgx, name) for name in names}
    before = dgx.starts("dgxlens-vllm*") + dgx.starts("dgxlens-wirelog*")
    assert answers() == [200] * 3
    site.dgxlens("deploy", *VAULTED, "-e", "wirelog_rotate=all")
    eventually(lambda: answers() == [401] * 3, 60)
    secrets = {name: site.kept(dgx, name) for name in names}
    assert answers() == [200] * 3
    assert secrets["api-key"] in site.kept(dgx, "clients/curl.sh")
    assert dgx.starts("dgxlens-vllm*") + dgx.starts("dgxlens-wirelog*") == before
    dgx.run("systemctl start dgxlens-verify.service")


def test_a_server_that_left_the_inventory_goes_only_when_asked(site, dgx):
    site.set(**SETTINGS | {"vllm_instances": SETTINGS["vllm_instances"][:1]})
    assert "teardown --server coder" in site.dgxlens("deploy", *VAULTED, expect=1).stdout
    before = dgx.starts("dgxlens-vllm.service")
    site.dgxlens("teardown", "--server", "coder", *VAULTED)
    site.dgxlens("deploy", *VAULTED)
    assert "coder" not in dgx.run("docker ps; systemctl list-unit-files 'dgxlens-*'")
    assert dgx.starts("dgxlens-vllm.service") == before
    assert ports_in_the_log(site) == ["8000"]
    eventually(lambda: len(dgx.query("up{job='vllm'}")) == 1, 420)
