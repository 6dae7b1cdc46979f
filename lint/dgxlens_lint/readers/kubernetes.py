"""Kubernetes: the containers of any workload, with their ConfigMaps and Services, and KServe."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dgxlens_lint.readers import container, process
from dgxlens_lint.readers.container import Container, Mount
from dgxlens_lint.readers.project import Project, Reading
from dgxlens_lint.records import Port, ServerConfig
from dgxlens_lint.syntax import yaml_tree
from dgxlens_lint.syntax.tree import ABSENT, Node, Unreadable
from dgxlens_lint.text import Text

_RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")
_REFERRED_TO = re.compile(r"kind:\W*(ConfigMap|Service|\w*ServingRuntime|InferenceService)\b")
_REFERENCE = re.compile(r"\$\$(?=\()|\$\((\w+)\)|\$\{(\w+)\}|\$([A-Z_]{2,})")
_KSERVE_FLAG = re.compile(r"--(model[-_](name|id|dir)|backend|task|max[-_]length)\b")

_Index = dict[tuple[str, str, Path], list[Node]]
"""Resources by kind, by name or label, and by each folder that they are under."""


def read(resource: Node, documents: list[Node], reading: Reading) -> Iterator[ServerConfig]:
    cluster = _Cluster(documents, reading, resource["metadata"]["namespace"].text)
    name = resource["metadata"]["name"].text or ""
    if resource["kind"].text in _RUNTIMES and cluster.find("InferenceService", f"runtime={name}"):
        return  # It is linted as a part of the services that use it.
    predictor = resource["spec"]["predictor"]["model"]
    hints = [*predictor["storageUri"].texts, *resource["spec"]["model"]["uri"].texts]
    outer = ServerConfig(resource.at, hosts=[name, f"{name}-predictor"], model_hints=hints)
    if predictor:
        yield from _predictor(predictor, outer, cluster)
    for pod, labels in _pods(resource, resource["metadata"]["labels"]):
        services = [one for pair in _labels(labels) for one in cluster.find("Service", pair)]
        names = [text for service in services for text in service["metadata"]["name"].texts]
        ports = [_port(port) for service in services for port in service["spec"]["ports"]]
        for spec in pod["containers"]:
            exposed = outer._replace(hosts=[*outer.hosts, *names], ports=ports)
            yield from container.servers_of(_container(spec, pod, exposed, cluster), reading)


class _Cluster:
    """The resources that a file may refer to: its own, else the nearest in the project."""

    def __init__(self, documents: list[Node], reading: Reading, namespace: str | None) -> None:
        self.reading = reading
        self._documents = documents
        self._namespace = namespace

    def find(self, kind: str, key: str) -> list[Node]:
        for found in self._by_nearness(kind, key):
            namespaces = (self._namespace, None)
            found = [
                one
                for one in found[:100]
                if self._namespace is None or one["metadata"]["namespace"].text in namespaces
            ]
            if found:
                return found
        return []

    def data(self, config_map: Node) -> Node:
        found = self.find("ConfigMap", config_map["name"].text or "") if config_map else []
        return found[0]["data"] if len(found) == 1 else ABSENT

    def _by_nearness(self, kind: str, key: str) -> Iterator[list[Node]]:
        yield [one for one in self._documents if (kind, key) in _keys(one)]
        index = self.reading.project.once(_index)
        for folder in self.reading.path.parents:
            yield index.get((kind, key, folder), [])
        yield [one for one in _beside(self.reading) if (kind, key) in _keys(one)]


def _index(project: Project) -> _Index:
    index: _Index = defaultdict(list)
    for path in project.files:
        for resource in _resources(project, path):
            for kind, key in _keys(resource):
                for folder in path.parents:
                    index[kind, key, folder].append(resource)
    return index


def _beside(reading: Reading) -> list[Node]:
    """When one file is linted by itself, its neighbours are not in the project."""
    if len(reading.project.files) > 1:
        return []
    return [
        one
        for path in sorted(reading.folder.glob("*"))
        for one in _resources(reading.project, path)
    ]


def _resources(project: Project, path: Path) -> list[Node]:
    try:
        is_yaml = path.suffix in (".yaml", ".yml")
        is_wanted = is_yaml and _REFERRED_TO.search(project.read(path))
        return yaml_tree.documents(project.read(path)) if is_wanted else []
    except Unreadable:
        return []  # Its own reading says so, if it matters.


def _keys(resource: Node) -> list[tuple[str, str]]:
    kind, spec = resource["kind"].text or "", resource["spec"]
    if kind == "Service":
        return [(kind, pair) for pair in _labels(spec["selector"])[:1]]
    if kind == "InferenceService":
        return [(kind, f"runtime={spec['predictor']['model']['runtime'].text}")]
    return [
        ("ServingRuntime" if kind in _RUNTIMES else kind, resource["metadata"]["name"].text or "")
    ]


def _labels(node: Node) -> list[str]:
    return [f"{key}={value.text}" for key, value in node.items()]


def _pods(node: Node, labels: Node) -> Iterator[tuple[Node, Node]]:
    if node["containers"].is_list:
        yield node, labels
        return
    for child in [*node, *(child for _, child in node.items())]:
        yield from _pods(child, node["metadata"]["labels"] or labels)


def _predictor(model: Node, outer: ServerConfig, cluster: _Cluster) -> Iterator[ServerConfig]:
    """KServe runs the runtime's container, with the service's arguments after its own."""
    runtimes = cluster.find("ServingRuntime", model["runtime"].text or "")
    if runtimes:
        pod = runtimes[0]["spec"]
        base = next(iter(pod["containers"]), ABSENT)
        added = {key: Node([*base[key], *model[key]], model.at) for key in ("args", "env")}
        spec = base.overlaid(model).overlaid(Node.of(added, model.at))
        if source := runtimes[0].at.source:
            cluster.reading.related.add(Path(source.path))
        yield from container.servers_of(_container(spec, pod, outer, cluster), cluster.reading)
    elif (model["modelFormat"]["name"].text or "").lower() in ("vllm", "huggingface"):
        cluster.reading.note(model.at, "its serving runtime is not in sight, and may add flags")
        arguments = [word for word in model["args"].texts if not _KSERVE_FLAG.match(word)]
        yield from process.serving(arguments, outer._replace(is_partial=True))


def _container(spec: Node, pod: Node, outer: ServerConfig, cluster: _Cluster) -> Container:
    environment, is_whole = _environment(spec, cluster)
    published = [
        Port(port["hostIP"].text or "", port["hostPort"].at, port["containerPort"].at)
        for port in spec["ports"]
        if port["hostPort"]
    ]
    outer = outer._replace(
        at=spec["name"].text or spec.at,
        image=spec["image"].text,
        environment=environment,
        environment_is_whole=is_whole,
        network="host" if pod["hostNetwork"].value is True else "private",
        ports=[*outer.ports, *published],
        model_hints=[*outer.model_hints, *filter(None, [environment.get("STORAGE_URI")])],
    )
    command, arguments = (spec[key].words for key in ("command", "args"))
    in_shell = any(word.rpartition("/")[2] in process.SHELLS for word in command)
    command, arguments = (
        [_expanded(word, environment, in_shell) for word in part] for part in (command, arguments)
    )
    return Container(outer, arguments, command or None, list(_mounts(spec, pod, cluster)))


def _environment(spec: Node, cluster: _Cluster) -> tuple[dict[str, Text], bool]:
    sources = [cluster.data(entry["configMapRef"]) for entry in spec["envFrom"]]
    environment = {str(name): node.at for data in sources for name, node in data.items()}
    for entry in spec["env"]:
        name, reference = entry["name"].at, entry["valueFrom"]["configMapKeyRef"]
        value = entry["value"].text
        if value is None:
            value = cluster.data(reference)[reference["key"].at].text
        unknown = name.unknown(f"${name} is set outside these files")
        environment[name] = unknown if value is None else _expanded(value, environment, True)
    return environment, all(sources)


def _expanded(word: Text, environment: dict[str, Text], in_shell: bool) -> Text:
    """Kubernetes fills in `$(NAME)`. A `${NAME}` that is not the container's is for envsubst."""

    def substitute(at: Text, found: re.Match[str]) -> Text:
        name = found[1] or found[2] or found[3]
        if not name:
            return at[1:]
        if found[1] and name in environment:
            return environment[name]
        is_left = in_shell or name in environment
        return at if is_left else at.unknown(f"${name} is set outside these files")

    return word.replaced(_REFERENCE, substitute)


def _mounts(spec: Node, pod: Node, cluster: _Cluster) -> Iterator[Mount]:
    volumes = {volume["name"].text: volume["configMap"] for volume in pod["volumes"]}
    for mount in spec["volumeMounts"]:
        config_map, folder = volumes.get(mount["name"].text, ABSENT), mount["mountPath"].at
        renamed = {item["key"].at: item["path"].at for item in config_map["items"]}
        for key, content in cluster.data(config_map).items():
            name = renamed.get(key, key)
            if mount["subPath"].text in (None, name):
                yield Mount(folder if mount["subPath"] else f"{folder}/{name}", content.at, True)


def _port(port: Node) -> Port:
    """A Service's port. Only the cluster reaches it, so it counts as no open address."""
    return Port("cluster", port["port"].at, (port["targetPort"] or port["port"]).at)
