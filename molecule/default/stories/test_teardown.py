"""Taking it all away again."""

import pytest
from stage import INVENTORY, KEPT, SERVICES, deploy, dgxlens, logged, on_host, running_services

# As NVIDIA's hook and a reload leave it: the runtime allows the device, and systemd does not.
BY_THE_HOOK = """
test -c /dev/nvidia9 || mknod /dev/nvidia9 c 195 9
id=$(docker run --detach --name hooked --gpus all --volume /dev/nvidia9:/dev/nvidia9 \\
    --device-cgroup-rule 'c 195:9 rw' \\
    $(docker images -q python) python3 -c 'import time; time.sleep(900)')
systemctl set-property --runtime docker-$id.scope DeviceAllow= 'DeviceAllow=/dev/null rw'
"""


def opening_its_gpu():
    return on_host("docker exec hooked cat /dev/nvidia9 2>&1", check=False)


def test_teardown_removes_the_services_and_keeps_the_data():
    assert logged("--agent", "planner")
    theirs = running_services() - SERVICES
    on_host(BY_THE_HOOK)
    assert "not permitted" in opening_its_gpu()
    deploy(command="teardown")
    assert "No such device" in opening_its_gpu()  # it got as far as the missing driver
    on_host("docker rm --force hooked")
    assert not (KEPT / "host.json").exists()
    assert running_services() == theirs
    assert on_host("systemctl list-unit-files --no-legend 'dgxlens-*'", check=False) == ""
    assert "dgxlens" not in on_host("iptables -S; ip6tables -S")
    assert on_host("find /etc/systemd/system /var/lib/systemd -name '*dgxlens*'") == ""
    assert on_host("ls /var/lib/dgxlens/prometheus/wal /etc/dgxlens/wirelog/api-key")
    log = on_host(
        "PYTHONPATH=/opt/dgxlens/current python3 -m dgxlens log --data /var/lib/dgxlens/wirelog"
    )
    assert "planner" in log


@pytest.mark.slow
def test_a_second_changes_nothing():
    assert "changed=0" in deploy(command="teardown").partition("testhost  ")[2]


def test_a_purge_deletes_the_data_only_after_a_yes():
    def what_is_left():
        return on_host("ls -d /etc/dgxlens /opt/dgxlens /var/lib/dgxlens", check=False).split()

    assert dgxlens("teardown", "--purge", "--", "-i", INVENTORY).returncode == 1
    assert len(what_is_left()) == 3
    assert dgxlens("teardown", "--purge", "--yes", "--", "-i", INVENTORY).returncode == 0
    assert (what_is_left(), KEPT.exists()) == ([], False)
    assert on_host("ls /home/ops/.cache/huggingface/hub")
