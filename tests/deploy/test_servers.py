import pytest

from dgxlens.deploy import servers
from dgxlens.deploy.gate import lint_servers
from dgxlens.deploy.preflight import check_host
from dgxlens.errors import UserError
from tests.deploy.machines import docker, gpu, host, listener, spark

SECOND_PORTS = {"vllm_port": 8010, "wirelog_port": 8011, "wirelog_admin_port": 8012}


def two(first=(), second=()):
    return [
        {"name": "default", "vllm_gpus": [0], **dict(first)},
        {"name": "coder", "vllm_gpus": [1], **SECOND_PORTS, **dict(second)},
    ]


def listed(instances, machine=None, **options):
    return servers.servers_on({"vllm_instances": instances}, machine or host(), **options)


def problems(machine, instances, **more):
    return check_host(
        machine,
        servers=listed(instances, machine),
        services=[{"name": "grafana", "ports": {"grafana_port": "3000"}}],
        listen_address="0.0.0.0",
        token_given=True,
        may_restart_docker=False,
        skip=[],
        **more,
    )["problems"]


def test_the_default_server_keeps_the_names_of_a_host_with_one():
    assert [server["suffix"] for server in listed(two())] == ["", "-coder"]


def test_a_servers_secrets_stay_out_of_the_list_that_ansible_prints():
    instances = two(second={"wirelog_upstream_key": " sesame", "vllm_environment": {"A": "sesame"}})
    assert "sesame" not in str(listed(instances))
    keys = [server["wirelog_upstream_key"] for server in listed(instances, with_secrets=True)]
    assert keys == ["", "sesame"]


@pytest.mark.parametrize(
    ("bound", "dialled"),
    [("0.0.0.0", "127.0.0.1:8000"), ("::", "[::1]:8000"), ("100.64.0.7", "100.64.0.7:8000")],
)
def test_a_server_is_dialled_where_it_listens(bound, dialled):
    [server] = listed([], host(listeners=[listener(8000, bound)]))
    assert server["address"] == dialled


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("gpus", "Did you mean vllm_gpus?"),
        ("vllm_verison", "Did you mean vllm_version?"),
        ("grafana_port", "Set it for the whole host."),
    ],
)
def test_a_variable_that_an_entry_cannot_have_is_not_ignored(name, advice):
    with pytest.raises(UserError, match=advice):
        listed(two(second={name: 1}))


def test_the_gate_lints_each_server_and_names_the_bad_one():
    assert lint_servers({"vllm_instances": two()})["passed"]
    incident = {"vllm_version": "0.19.0", "vllm_enable_thinking": False}
    verdict = lint_servers({"vllm_instances": two(second=incident)})
    assert not verdict["passed"]
    assert "tool-calls-gated-on-reasoning" in verdict["report"].partition("Server coder:")[2]


def test_preflight_passes_two_servers_on_two_gpus():
    assert problems(host(gpus=[gpu(), gpu()]), two()) == ""


@pytest.mark.parametrize(
    ("machine", "instances", "words"),
    [
        (host(), two(), "vllm_gpus is [1], and the host has 1 GPUs"),
        (host(gpus=[gpu(), gpu(free_gb=3)]), two(), "and 3 are free"),
        (host(gpus=[gpu()] * 2, listeners=[listener(8010)]), two(), "Set vllm_port of coder"),
        (host(gpus=[gpu()] * 2), two({"wirelog_port": 3000}), "and grafana_port are both 3000"),
        (host(units=["dgxlens-wirelog-coder.service"]), [], "dgxlens teardown --server coder"),
        (
            spark(),
            two(
                {"vllm_gpu_memory_utilization": 0.45},
                {"vllm_gpu_memory_utilization": 0.45, "vllm_gpus": [0]},
            ),
            "take 0.9 of a Spark's memory",
        ),
    ],
)
def test_preflight_checks_each_server_and_all_together(machine, instances, words):
    assert words in problems(machine, instances)


def test_a_container_that_is_to_be_taken_over_may_hold_the_port_and_the_memory():
    machine = host(
        gpus=[gpu(free_gb=3)],
        docker=docker(containers=["mine"]),
        listeners=[listener(8000, container="mine")],
    )
    assert "vllm_take_over: mine" in problems(machine, [])
    assert problems(machine, [{"name": "default", "vllm_take_over": "mine"}]) == ""


@pytest.mark.parametrize(
    ("machine", "stated", "measured", "words"),
    [
        (spark(), "auto", 470.2, "takes about 470 GB, and vLLM may use 77"),
        (spark(), "auto", None, "set vllm_model_size_gb"),
        (spark(), 470, None, "takes about 470 GB"),
        (spark(), "auto", 20, None),
        (spark(), 60, 120, None),
        (host(), "auto", None, None),
    ],
)
def test_a_model_is_refused_if_it_cannot_fit_or_on_a_spark_if_that_cannot_be_told(
    machine, stated, measured, words
):
    entry = {"name": "default", "vllm_model": "Qwen/Qwen3-235B-A22B", "vllm_model_size_gb": stated}
    found = problems(machine, [entry], model_sizes={"default": measured})
    assert words in found if words else found == ""
