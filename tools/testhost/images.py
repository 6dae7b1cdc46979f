"""Fill the test host's registry, under the names that the roles pin.

    images.py CACHE REGISTRY [VLLM_RELEASE...]

Prometheus, Alertmanager, the node exporter and Python are Debian's real builds. vLLM is real,
with a scripted model (tools/vllm). Grafana and dcgm-exporter are stand-ins.
"""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from registry import Layer, Registry

HERE = Path(__file__).parent
SCRIPTED = HERE.parent / "vllm"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
VLLM_RELEASES = ("0.19.0", "0.31.0")
PATH = "PATH=/usr/local/bin:/usr/bin:/bin"


def pinned(role: str, variable: str) -> str:
    defaults = HERE.parents[1] / "roles" / role / "defaults/main.yml"
    return str(yaml.safe_load(defaults.read_text())[variable])


def system_layer(base: Path, debs: Path) -> Layer:
    return Layer(
        {
            **{name: base / name for name in (LIBRARIES, "usr/lib64", "etc/passwd", "tmp")},
            "bin/busybox": debs / "bin/busybox",
        },
        links={"lib": "usr/lib", "lib64": "usr/lib64", "bin/sh": "busybox", "bin/cat": "busybox"},
        leave_out=("/gconv", "/systemd", "/perl-base"),
    )


def add_monitoring(registry: Registry, system: dict[str, Any], debs: Path) -> None:
    programs = debs / "usr/bin"
    templates = "usr/share/prometheus/alertmanager"  # Debian's build reads them from disk
    images = {
        pinned("prometheus", "prometheus_image"): {
            "bin/prometheus": programs / "prometheus",
            "bin/promtool": programs / "promtool",
        },
        pinned("alertmanager", "alertmanager_image"): {
            "bin/alertmanager": programs / "prometheus-alertmanager",
            "bin/amtool": programs / "amtool",
            templates: debs / templates,
        },
        pinned("exporters", "exporters_node_image"): {
            "bin/node_exporter": programs / "prometheus-node-exporter"
        },
    }
    for image, files in images.items():
        layers = [system, registry.add_layer(Layer(files))]
        server = f"/{next(iter(files))}"
        registry.add_image(image, layers, User="nobody", Env=[PATH], Entrypoint=[server])


def add_python_and_standins(registry: Registry, system: dict[str, Any], base: Path) -> None:
    names = ("usr/bin/python3", "usr/bin/python3.13", "usr/lib/python3.13")
    python = registry.add_layer(Layer({name: base / name for name in names}))
    registry.add_image(pinned("wirelog", "wirelog_image"), [system, python], Env=[PATH])
    files = dict.fromkeys(("run.sh", "usr/local/bin/grafana"), HERE / "standins/grafana")
    grafana = registry.add_layer(Layer(files))
    registry.add_image(
        pinned("grafana", "grafana_image"),
        [system, python, grafana],
        User="472",
        Env=[PATH, "GF_PATHS_CONFIG=/etc/grafana/grafana.ini", "GF_PATHS_DATA=/var/lib/grafana"],
        Entrypoint=["/run.sh"],
    )
    # The registry can mirror only Docker Hub, and the role's default is elsewhere.
    dcgm = registry.add_layer(Layer({"dcgm-exporter": HERE / "standins/dcgm-exporter"}))
    layers = [system, python, dcgm]
    registry.add_image("nvidia/dcgm-exporter:standin", layers, Entrypoint=["/dcgm-exporter"])


def add_vllm(
    registry: Registry, system: dict[str, Any], built: Path, releases: Sequence[str]
) -> None:
    for release in releases:
        compile_what_a_start_imports(built, release)
    shared = [system, registry.add_layer(environment_layer(built))]
    for release in releases:
        files = {
            "usr/local/bin/vllm": HERE / "standins/vllm",
            "opt/scripted/plans.py": SCRIPTED / "plans.py",
            **{f"opt/scripted/{path.name}": path for path in SCRIPTED.glob("*.py")},
            "opt/gemma": built / "gemma",
        }
        if release != "0.19.0":  # as in the official images
            template = "vllm-workspace/examples/tool_chat_template_gemma4.jinja"
            files[template] = built / "gemma/templates/vllm-0.31.0.jinja"
        own = [Layer({"opt/vllm": built / "vllm" / release}), Layer(files)]
        layers = [*shared, *map(registry.add_layer, own)]
        for repository in ("vllm/vllm-openai", "vllm/vllm-openai-cpu"):
            registry.add_image(
                f"{repository}:v{release}",
                layers,
                Env=[PATH, "PYTHONHOME=/opt/python", "PYTHONPATH=/opt/scripted:/opt/vllm:/opt/env"],
                Entrypoint=["vllm", "serve"],
            )


def environment_layer(built: Path) -> Layer:
    """vLLM's dependencies, with the Python that they were installed for: this one."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    files = {
        "opt/python/bin/python3": Path(sys.executable).resolve(),
        f"opt/python/lib/{stdlib.name}": stdlib,
        "opt/env": built / "env/lib" / stdlib.name / "site-packages",
    }
    if sysconfig.get_config_var("Py_ENABLE_SHARED"):
        library = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
        files[f"{LIBRARIES}/{library.name}"] = library.resolve()
    unused = ("/site-packages", f"{stdlib.name}/test", "torch/test", "torch/include", "_test", ".a")
    return Layer(files, leave_out=unused)


def compile_what_a_start_imports(built: Path, release: str) -> None:
    source = built / "vllm" / release
    if not (source / "vllm/__pycache__").exists():
        environment = {**os.environ, "PYTHONPATH": f"{source}:{SCRIPTED}"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        load = "import scripted_vllm; scripted_vllm.load_vllm()"
        subprocess.run([built / "env/bin/python", "-c", load], env=environment, check=True)


def main(cache: Path, address: str, releases: Sequence[str]) -> None:
    base, debs = cache / "host/base", cache / "host/debs/root"
    registry = Registry(address, cache / "host/registry/notes")
    system = registry.add_layer(system_layer(base, debs))
    add_monitoring(registry, system, debs)
    add_python_and_standins(registry, system, base)
    add_vllm(registry, system, cache / "vllm", releases or VLLM_RELEASES)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
