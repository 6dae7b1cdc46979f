"""The nodes of one model, judged alone and together."""

import pytest

SERVE = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 127.0.0.1"
HEAD = f"{SERVE} -tp 2 --nnodes 2 --master-addr 10.0.0.1"
WORKER = f"{HEAD} --node-rank 1 --headless"


def found(folder, **scripts):
    files = {f"{name.replace('_', '/')}.sh": text + "\n" for name, text in scripts.items()}
    findings = folder.lint(files, vllm_version="0.31.0").findings
    return [f"{one.path} {one.rule}{'?' * (one.severity != 'error')}" for one in findings]


@pytest.mark.parametrize(
    ("head", "worker", "finding"),
    [
        ("", "", None),
        ("", "--master-port 29501 --dtype auto", None),
        ("--master-addr 0.0.0.0", "", None),
        ("--max-model-len 32K", "--max-model-len 32768", None),
        ("--enable-auto-tool-choice --tool-call-parser llama3_json", "--host 0.0.0.0", None),
        ("--master-port 1234", '--master-port "$PORT"', None),
        ("--enforce-eager", "$MORE", None),
        ("", "--master-port 29500", "ranks-disagree"),
        ("", "--master-addr 10.0.0.2", "ranks-disagree"),
        ("", "-tp 1 -pp 2 --master-addr 10.0.0.1", "ranks-disagree"),
        ("--kv-cache-dtype fp8", "", "ranks-disagree?"),
        ("", "--enforce-eager", "ranks-disagree?"),
        ("", "--node-rank 2", "rank-cannot-join"),
        ("", "--node-rank 0", "rank-cannot-join"),
        ("", "--master-addr localhost", "rank-cannot-join?"),
        ("", "--distributed-executor-backend ray", "rank-cannot-join"),
        ("", "--distributed-executor-backend mp", None),
    ],
)
def test_a_worker_beside_its_head(folder, head, worker, finding):
    findings = found(folder, head=f"{HEAD} {head}", worker=f"{WORKER} {worker}")
    assert set(findings) == ({f"worker.sh {finding}"} if finding else set())


@pytest.mark.parametrize(
    ("flags", "is_fault"),
    [
        ("--nnodes 2", True),
        ("--nnodes 2 -tp 3", True),
        ("--nnodes 2 -pp 2", False),
        ("--nnodes 2 -dp 2 --node-rank 1 --master-addr 10.0.0.1", False),
        ('--nnodes 2 -tp "$TP" --node-rank "$RANK"', False),
        ("--nnodes 1 --distributed-executor-backend ray", False),
    ],
)
def test_a_node_by_itself(folder, flags, is_fault):
    assert found(folder, node=f"{SERVE} {flags}") == ["node.sh rank-cannot-join"] * is_fault


def test_a_copied_script_keeps_the_rank_and_the_address_of_its_original(folder):
    head, worker = (f"{one} -tp 3 --nnodes 3" for one in (HEAD, WORKER))
    assert found(folder, a=head, b=worker, c=f"{worker} --node-rank 2") == []
    assert found(folder, c=worker) == ["c.sh ranks-disagree"]
    own = "export VLLM_HOST_IP=10.0.0.1\n"
    assert found(folder, a=own + head, c=f"{own}{worker} -r 2") == ["c.sh ranks-disagree?"]


def test_each_worker_is_held_to_its_own_head(folder):
    other = " --master-port 1234 --enforce-eager"
    assert found(folder, a=HEAD, b=WORKER, c=HEAD + other, d=WORKER + other) == []
    assert found(folder, far_head=HEAD + " --master-port 9", far_worker=WORKER) == [
        "far/worker.sh ranks-disagree"
    ]


def test_a_worker_without_its_head_is_said_to_be_unchecked(folder):
    reasons = [one.reason for one in folder.lint(WORKER + "\n").unchecked]
    assert "this node's head is not in sight" in reasons


@pytest.mark.parametrize(
    ("scripts", "is_fault"),
    [
        ({"a": f"{HEAD} --node-rank 0", "b": f"{HEAD} --node-rank 0"}, True),
        ({"a": HEAD, "b": HEAD}, True),
        ({"a_up": HEAD, "b_up": f"RANK=0\n{HEAD} --node-rank $RANK"}, True),
        ({"a": f"{HEAD} -dp 2", "b": f"{HEAD} -dp 2 --node-rank 0 --headless"}, True),
        ({"a": HEAD, "b": HEAD, "c": WORKER}, False),
        ({"a": HEAD, "b": f"{HEAD} --kv-cache-dtype fp8"}, False),
        ({"a": HEAD, "b": f"{HEAD} --master-addr 10.0.1.1"}, False),
        ({"a": HEAD, "b": HEAD.replace("8B", "70B")}, False),
        (dict.fromkeys("ab", HEAD + ' --node-rank "${RANK:-0}"'), False),
    ],
)
def test_two_nodes_that_both_claim_rank_0(folder, scripts, is_fault):
    last = [*scripts][-1].replace("_", "/")
    assert found(folder, **scripts) == [f"{last}.sh ranks-disagree"] * is_fault
