"""A host without Docker or NVIDIA's toolkit. Package sources on the host stand in for the real."""

import hashlib
import shutil
import subprocess

import pytest
import yaml
from stage import ROOT, WORK, deploy, on_host

pytestmark = pytest.mark.slow

CONTROL = """\
Package: nvidia-container-toolkit
Version: 1
Architecture: amd64
Maintainer: dgxlens
Description: Stand-in
"""
STRIP = """
systemctl stop docker.socket docker
dpkg --remove docker.io docker-cli
rm /usr/bin/nvidia-container-runtime-hook
echo 'deb [trusted=yes] file:/srv/debian ./' >/etc/apt/sources.list
systemd-run --unit=nvidia-source python3 -m http.server -b 127.0.0.1 -d /srv/nvidia 18400
"""


def listing(path):
    return path.stat().st_size, hashlib.sha256(path.read_bytes()).hexdigest()


def index(folder):
    entries = [
        subprocess.check_output(["dpkg-deb", "--field", deb], text=True)
        + "Filename: ./{}\nSize: {}\nSHA256: {}\n".format(deb.name, *listing(deb))
        for deb in folder.glob("*.deb")
    ]
    (folder / "Packages").write_text("\n".join(entries))


def make_nvidias_source(scratch, top):
    folder, package = top / "stable/deb/amd64", scratch / "package"
    for path in (folder, package / "DEBIAN", package / "usr/bin"):
        path.mkdir(parents=True)
    (package / "DEBIAN/control").write_text(CONTROL)
    shutil.copy(ROOT / "tools/testhost/standins/nvidia-container-runtime-hook", package / "usr/bin")
    subprocess.run(["dpkg-deb", "--build", package, folder], check=True)
    index(folder)
    size, digest = listing(folder / "Packages")
    release = f"Date: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n {digest} {size} Packages\n"
    gpg = ["gpg", "--homedir", scratch, "--batch", "--passphrase", ""]
    subprocess.run([*gpg, "--quick-generate-key", "stand-in", "ed25519"], check=True)
    subprocess.run([*gpg, "--armor", "--output", top / "gpgkey", "--export"], check=True)
    sign = [*gpg, "--output", folder / "InRelease", "--clearsign"]
    subprocess.run(sign, input=release, text=True, check=True)
    subprocess.run(["gpgconf", "--homedir", scratch, "--kill", "gpg-agent"], check=True)


def test_docker_and_the_toolkit_are_installed_where_they_are_missing(tmp_path):
    served = tmp_path / "srv"
    index(shutil.copytree(WORK / "debs/docker", served / "debian"))
    make_nvidias_source(tmp_path, served / "nvidia")
    archive = subprocess.check_output(["tar", "-C", tmp_path, "-c", "srv"])
    unpack = [ROOT / "tools/testhost/testhost.sh", "ssh", "sudo tar -C / -x"]
    subprocess.run(unpack, input=archive, check=True)
    on_host(STRIP)

    dry = deploy("--check", "--diff")
    assert "Would install docker.io" in dry
    assert "Would install nvidia-container-toolkit" in dry
    assert on_host("command -v docker", check=False) == ""

    deploy("--tags=docker", preflight_toolkit_repository="http://127.0.0.1:18400")
    image = yaml.safe_load((ROOT / "roles/wirelog/defaults/main.yml").read_text())["wirelog_image"]
    on_host(f"systemctl stop nvidia-source; docker run --rm --gpus all {image} python3 -V")
    assert "NVIDIA_VISIBLE_DEVICES=all" in on_host("cat /var/log/gpu-requests.jsonl")
