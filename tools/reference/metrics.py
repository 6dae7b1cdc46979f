"""Every metric with its labels, the recorded series, and the attributes of traces."""

import ast
import inspect
import json
import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prometheus_client.core import Metric

from dgxlens.datadir.recorder_lock import PROBLEMS
from dgxlens.monitor.alerts.ruleset import budget_groups, written_groups
from dgxlens.monitor.gpus import GpuCollector
from dgxlens.otlp import spans
from dgxlens.records import Deployment, Exchange, Finding, Message, Reply, Request, ToolCall
from dgxlens.store import Writer
from dgxlens.web import metrics, subject_metrics
from tools.reference import ROOT
from tools.reference._markdown import listed, page, paragraph, table
from tools.reference._records import sentence

_OPENING = """
# Metrics

The sidecar serves its metrics at `/metrics` on the admin port, to any of its tokens. It stores the
counts of traffic together with the exchanges, so they survive a restart and count each exchange
once. Verify's probes and replays count as exchanges of their own agents, and add no findings here.

Prometheus adds these labels, on which the alerts and the dashboards depend:

| Label | On | Value |
|---|---|---|
| `job` | Every series | `vllm`, `wirelog`, `node`, `gpu`, `prometheus` or `alertmanager` |
| `host` | Every series | The host's name in the inventory |
| `server` | The jobs `vllm` and `wirelog` | `default`, or its name in `vllm_instances` |
| `monitor` | Alerts and remote write | The host that runs this Prometheus |
"""
_FIRST_OCCURRENCES = """
`increase()` cannot see the first step of a counter that is new, and an agent's first leak makes
one. So alert on these times instead, as in `time() - dgxlens_last_finding_timestamp_seconds < 900`.
A finding's time is when it was recorded, so what the recorder finds as it catches up still alerts.
The label `name` has the agent's name even where `agent` is `_other`.
"""
_SUBJECTS = {  # by the first words of a metric's name; what fits none is the sidecar's own
    "Traffic": "exchange probes findings token time_to context cost unpriced spent tool stuck"
    " reported unmatched",
    "Latest occurrences": "last locked muted pauses",
    "Budget and heartbeats": "budget heartbeat",
    "Deploys and verify": "deploy verify",
    "The export of traces": "otlp",
}
_OWN = "The sidecar itself"
_NOTES = {
    "Traffic": "The `type` of tokens is `prompt`, `cached`, `reasoning` or `answer`. The `phase` of"
    " time is `held`, `queue`, `prefill`, `decode`, or `cache-missed` for the prefill that the"
    " prefix cache could have saved.",
    "Latest occurrences": _FIRST_OCCURRENCES,
    "Budget and heartbeats": "The label `name` is a job's, and is empty for an agent's rule. What"
    " is spent may be up to a minute old.",
}
_BOUND = """
## The bound on series

Clients and models choose most labels, so each label has [a number of places](limits.md). Once those
are taken, new names all count as `_other`, while the log keeps every name. A place is freed when it
has been unused for the retention period, or when its agent is erased. Agents and checks that the
budget names in full always have a place, so invented names cannot crowd them out.

With the shipped budget, a sidecar has at most **47,000 series**, which would take every fault from
every agent on every model. Each mute adds 1 to that bound, each job up to 20, each rule up to 6 for
each agent, each named check 4 for each agent, and each named agent 210.

Prometheus is known by its headers, and sees two things that `curl` does not. A new counter is 0 for
one scrape, so that `rate()` sees its first count. And the labels of an `_info` series change at
most three times in 15 minutes, so that an agent that keeps leaking makes few new series.
"""
_WRITTEN_ON_THE_HOST = [
    ("rank_up", "node link transport", "1 while a cluster's rank runs."),
    ("rank_fell_back", "node", "1 while a rank uses TCP on a link that has RDMA."),
    ("rank_failed", "node cause", "1 for the rank that is blamed for a cluster's failure."),
    ("backup_failed_timestamp_seconds", "unit", "When the daily backup last failed."),
]
_OF_THE_BUDGET = {
    "dgxlens:budget_tolerates": "1 for an agent whose budget has a milder rule on a kind of leak.",
    "dgxlens:budget_bad:increase": "The bad exchanges in that time, by agent and detector.",
    "dgxlens:budget_bad:ratio": "Their share of the agent's exchanges.",
}
_DASHBOARDS = """
The dashboards need no recorded series, and leave verify's probes and replays out of the agents'
traffic. A light on the overview that has no data is grey, never green. If *Wire log* says
Blind, the lights to its left cannot see. Each panel's description says what it measures.
"""
_TRACES = """
## Traces

With `--otlp-url`, each POST becomes a span in OpenTelemetry's GenAI conventions. Requests that the
sidecar refused and its own probes and replays are left out, and headers are never sent. An agent's
name may be the request's `user`, and a client's name its address. Any outcome but `ok` and
`unjudged` makes the span an error. Token counts that were only estimated are left out.

The sidecar does not see a tool run, so a tool's span lasts from the reply that called it to the
next request. A caller that sends a `traceparent` gets none of those, as it has truer ones.

Spans go as gzipped protobuf, through no proxy and no redirect, and HTTPS trusts the system's
authorities or `$SSL_CERT_FILE`. A span that is sent twice has the same ids. What waits for the
receiver is lost if retention removes it or the export is switched off. Erasures, rescans and
reports do not reach spans that were already sent.
"""


class Family(NamedTuple):
    name: str
    type: str
    labels: tuple[str, ...]
    meaning: str


def text() -> str:
    subjects: dict[str, list[Family]] = {name: [] for name in (*_SUBJECTS, _OWN)}
    for family in _of_the_sidecar():
        subjects[_subject_of(family.name)].append(family)
    blocks = [_OPENING]
    for subject, families in subjects.items():
        blocks += [f"## {subject}", paragraph(_NOTES.get(subject, "")), _table(families)]
    return page(
        *blocks,
        "### Problems",
        "These are the values of the label `problem`, which `/healthz` and the API use too.",
        table(("Problem", "Meaning"), ((f"`{k}`", sentence(v)) for k, v in PROBLEMS.items())),
        _BOUND,
        "## GPUs",
        "`dgxlens gpu-exporter` serves these. A reading that a GPU does not give is left out.",
        _table([_described(one) for one in GpuCollector().collect()]),
        "## Containers, ranks and backups",
        "The host writes these to files, which the node exporter serves.",
        _table(list(_of_the_host())),
        "## Recorded series",
        "Prometheus records these for the alerts.",
        table(("Series", "Meaning"), _recorded()),
        "## Dashboards",
        _DASHBOARDS,
        table(("Dashboard", "What it shows"), _dashboards()),
        _TRACES,
        table(("Part", "Attributes", "Only with `--otlp-content`"), _attributes()),
    )


def _table(families: list[Family]) -> str:
    rows = ((f"`{f.name}`", f.type, ", ".join(f.labels), f.meaning) for f in sorted(families))
    return table(("Metric", "Type", "Labels", "Meaning"), rows)


def _subject_of(name: str) -> str:
    rest = name.removeprefix("dgxlens_")
    fitting = (one for one, words in _SUBJECTS.items() if rest.startswith(tuple(words.split())))
    return next(fitting, _OWN)


def _of_the_sidecar() -> set[Family]:
    """What an empty one serves, and from the source those that need a relay, a deploy or more."""
    with tempfile.TemporaryDirectory() as folder:
        Writer(Path(folder)).close()
        served = {_described(one) for one in metrics.sidecar_metrics(Path(folder))}
    known = {family.name for family in served}
    declared = (family for module in (metrics, subject_metrics) for family in _declared(module))
    return served | {family for family in declared if family.name not in known}


def _described(metric: Metric) -> Family:
    return _family(metric.name, metric.type, metric._labelnames, metric.documentation)


def _declared(module: object) -> Iterator[Family]:
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        match node:
            case ast.Call(ast.Name(maker), [ast.Constant(name), ast.Constant(meaning), *_]) if (
                maker.endswith("MetricFamily")
            ):
                kind = maker.removesuffix("MetricFamily").lower()
                labels = [getattr(e, "value", "") for k in node.keywords for e in k.value.elts]
                if kind == "info":
                    labels = list(subject_metrics._labels(Deployment()))
                yield _family(name, kind, labels, meaning)


def _family(name: str, kind: str, labels: list[str], meaning: str) -> Family:
    suffix = {"counter": "_total", "info": "_info"}.get(kind, "")
    return Family(name + suffix, kind.replace("info", "gauge"), tuple(labels), meaning)


def _of_the_host() -> Iterator[Family]:
    script = runpy.run_path(str(ROOT / "roles/exporters/files/container_metrics.py"))
    for name, (kind, meaning) in script["METRICS"].items():
        labels = ("container", "cause") if name.startswith("last_exit") else ("container",)
        yield Family(f"dgxlens_container_{name}", kind, labels, meaning)
    for name, labels, meaning in _WRITTEN_ON_THE_HOST:
        yield Family(f"dgxlens_{name}", "gauge", tuple(labels.split()), meaning)


def _recorded() -> Iterator[tuple[str, str]]:
    for rule in (rule for group in written_groups() for rule in group["rules"]):
        if "record" in rule:
            yield f"`{rule['record']}`", rule["meaning"]
    compiled = [rule.get("record", "") for group in budget_groups(None) for rule in group["rules"]]
    for start, meaning in _OF_THE_BUDGET.items():
        yield listed([name for name in compiled if name.startswith(start)] or [start]), meaning


def _dashboards() -> Iterator[tuple[str, str]]:
    for path in sorted((ROOT / "roles/grafana/files").glob("*.json")):
        dashboard = json.loads(path.read_text())
        yield dashboard["title"], dashboard["description"]


def _attributes() -> Iterator[tuple[str, str, str]]:
    history = Message(role="assistant", calls=(ToolCall(),)), Message(role="tool")
    request = Request(messages=history, settings=dict.fromkeys(spans._SETTINGS, 1))
    exchange = Exchange(request=request, reply=Reply(), findings=(Finding(kind=""),))

    def parts(content: bool) -> list[dict]:
        span = spans.of_exchange(exchange, "", content=content)
        (tool,) = spans.of_tools(exchange, exchange, content=content)
        return [spans.resource_of(exchange), span.attributes, span.findings[0], tool.attributes]

    names = (
        "The resource",
        "A span such as `chat MODEL`",
        "An event `dgxlens.finding`",
        "A child span `execute_tool NAME`",
    )
    for name, always, all_of_them in zip(names, parts(False), parts(True), strict=True):
        more = [key for key in all_of_them if key not in always]
        yield name, listed(always), listed(more) if more else ""
