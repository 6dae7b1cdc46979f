"""Put images into a registry without a Docker engine.

Layers go up as plain tar: compressing vLLM's would take longer than the whole test.
"""

import hashlib
import json
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import httpx

_OCI = "application/vnd.oci.image"
_HOLDER = "layers"  # every blob is pushed to this repository once, and mounted from there


class Layer(NamedTuple):
    files: Mapping[str, Path]
    """Path in the image -> file or folder here."""
    links: Mapping[str, str] = {}
    leave_out: Sequence[str] = ()
    """Files and folders whose path in the image ends with one of these."""

    def entries(self) -> Iterator[tuple[str, Path]]:
        todo = list(self.files.items())
        while todo:
            name, source = todo.pop()
            if not name.endswith(tuple(self.leave_out)):
                yield name, source
                if source.is_dir() and not source.is_symlink():
                    todo += [(f"{name}/{child.name}", child) for child in sorted(source.iterdir())]

    def fingerprint(self) -> str:
        stamps = [
            (name, source.lstat().st_size, source.lstat().st_mtime_ns)
            for name, source in self.entries()
            if "__pycache__" not in name and not source.is_dir()
        ]
        return hashlib.sha256(json.dumps([stamps, self.links]).encode()).hexdigest()

    def write(self, file: IO[bytes]) -> None:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, source in self.entries():
                tar.add(source, name, recursive=False)
            for name, target in self.links.items():
                link = tarfile.TarInfo(name)
                link.type, link.linkname = tarfile.SYMTYPE, target
                tar.addfile(link)


class Registry:
    def __init__(self, address: str, notes: Path) -> None:
        """`notes` is a folder in which to remember the layers that the registry already has."""
        self._http = httpx.Client(
            base_url=f"http://{address}/v2",
            timeout=600,
            transport=httpx.HTTPTransport(retries=8),
            event_hooks={"response": [httpx.Response.raise_for_status]},
        )
        self._notes = notes
        notes.mkdir(parents=True, exist_ok=True)

    def add_layer(self, layer: Layer) -> dict[str, Any]:
        note = self._notes / layer.fingerprint()
        if not note.exists():
            with tempfile.TemporaryFile(dir=self._notes) as file:
                layer.write(file)
                note.write_text(json.dumps(self._upload(file, f"{_OCI}.layer.v1.tar")))
        return dict(json.loads(note.read_text()))

    def add_image(self, image: str, layers: Sequence[Mapping[str, Any]], **config: Any) -> None:
        name, tag = image.split(":")
        name = name if "/" in name else f"library/{name}"
        rootfs = {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]}
        document = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
        with tempfile.TemporaryFile() as file:
            file.write(json.dumps(document).encode())
            described = self._upload(file, f"{_OCI}.config.v1+json")
        for blob in (described, *layers):
            mount = {"mount": blob["digest"], "from": _HOLDER}
            self._http.post(f"/{name}/blobs/uploads/", params=mount)
        kind = f"{_OCI}.manifest.v1+json"
        manifest = {"schemaVersion": 2, "mediaType": kind, "config": described, "layers": layers}
        self._http.put(f"/{name}/manifests/{tag}", json=manifest, headers={"Content-Type": kind})

    def _upload(self, file: Any, kind: str) -> dict[str, Any]:
        size = file.tell()
        file.seek(0)
        digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        file.seek(0)
        location = self._http.post(f"/{_HOLDER}/blobs/uploads/").headers["Location"]
        self._http.put(f"{location}&digest={digest}", content=file)
        return {"mediaType": kind, "digest": digest, "size": size}
