"""The sidecar's code and its wheels in one archive, so that a host needs no package index."""

import gzip
import hashlib
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import dgxlens
import dgxlens_lint
from dgxlens import manual
from dgxlens.errors import UserError

PYTHON = "3.13"
"""The Python of `wirelog_image`."""
REQUIREMENTS = Path(__file__).with_name("sidecar-requirements.txt")
_NEWEST_GLIBC = 36  # Debian 12's, so that any current python:3.13 image will do


def name(architecture: str) -> str:
    """Changes whenever the bundle would. Needs no download."""
    digest = hashlib.sha256(f"{PYTHON} {architecture} {REQUIREMENTS.read_text()}".encode())
    for inside, path in _own_files():
        digest.update(inside.encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"{dgxlens.__version__}-{digest.hexdigest()[:12]}"


def build(architecture: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dgxlens")
    archive = cache / f"sidecar-{name(architecture)}.tar.gz"
    if not archive.exists():
        cache.mkdir(parents=True, exist_ok=True)
        files = [*_files_in(_wheels(architecture, cache), ""), *_own_files()]
        # Ansible builds for several hosts at once, so only a whole archive gets the name.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            partial = Path(scratch, archive.name)
            _pack(files, partial)
            partial.replace(archive)
    return archive


def _wheels(architecture: str, cache: Path) -> Path:
    pins = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]
    folder = cache / f"wheels-{PYTHON}-{architecture}-{pins}"
    if folder.exists():
        return folder
    platforms = ["2014", *(f"_2_{minor}" for minor in range(17, _NEWEST_GLIBC + 1))]
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        command += ["--only-binary=:all:", f"--python-version={PYTHON}", f"--target={scratch}/all"]
        command += [f"--platform=manylinux{tag}_{architecture}" for tag in platforms]
        pip = subprocess.run([*command, "-r", str(REQUIREMENTS)], capture_output=True, text=True)
        if pip.returncode:
            raise UserError(
                f"pip could not fetch the sidecar's wheels for {architecture}. This machine needs"
                f" to reach a Python package index once.\n{pip.stderr.strip()[-2000:]}"
            )
        try:
            Path(scratch, "all").rename(folder)
        except OSError:
            if not folder.exists():  # else another host's task was quicker
                raise
    return folder


def _own_files() -> Iterator[tuple[str, Path]]:
    for package in (dgxlens, dgxlens_lint):
        for inside, path in _files_in(Path(package.__path__[0]), f"{package.__name__}/"):
            if not inside.startswith(("dgxlens/ansible/", "dgxlens/docs/")):
                yield inside, path
    yield from ((f"dgxlens/docs/{page}", path) for page, path in manual.files().items())


def _files_in(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield prefix + path.relative_to(folder).as_posix(), path


def _pack(files: list[tuple[str, Path]], archive: Path) -> None:
    with gzip.open(archive, "wb", 3) as zipped, tarfile.open(fileobj=zipped, mode="w") as tar:
        for inside, path in files:
            entry = tarfile.TarInfo(inside)  # root's and readable by all, whatever the umask here
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                tar.addfile(entry, file)
