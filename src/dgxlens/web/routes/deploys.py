"""The deploy history, and its metrics."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily

from dgxlens.datadir.deploys import deploy_history
from dgxlens.deploy.rollout.unit_file import value_of
from dgxlens.records import Deployment
from dgxlens.records.rollout import DeployHistory
from dgxlens.web.endpoints import Call, Endpoint, Right


class DeploysAsked(Struct):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


def list_deploys(call: Call) -> DeployHistory:
    history = deploy_history(call.data)
    return replace(history, deploys=history.deploys[: call.query.limit])


ENDPOINTS = [
    Endpoint(
        "GET",
        "/deploys",
        list_deploys,
        needs=Right.READ,
        summary="What is live, and each deploy with its diff and result, the newest first",
        query=DeploysAsked,
        answers=DeployHistory,
    ),
]


def metrics(data: Path) -> Iterator[Metric]:
    history = deploy_history(data)
    yield GaugeMetricFamily(
        "dgxlens_deploy_in_progress",
        "1 while a rollout drains, starts or verifies the server. Downloads do not count.",
        bool(history.under_way and history.under_way.disturbs_the_server),
    )
    ended = GaugeMetricFamily(
        "dgxlens_deploy_timestamp_seconds",
        "When the latest deploy with each result ended.",
        labels=["result"],
    )
    for result, deploy in {one.result: one for one in reversed(history.deploys)}.items():
        ended.add_metric([result], deploy.finished_at.timestamp())
    yield ended
    if history.live:
        yield InfoMetricFamily("dgxlens_deployment", "What is live.", _labels(history.live))
    if history.verify_interval_seconds:
        yield GaugeMetricFamily(
            "dgxlens_verify_interval_seconds",
            "The time between two runs of the verify timer.",
            history.verify_interval_seconds,
        )


def _labels(live: Deployment) -> dict[str, str]:
    arguments, request = live.arguments or (), live.request or {}
    switches = request.get("chat_template_kwargs")
    switches = switches if isinstance(switches, dict) else {}
    labels = {
        "release": live.release,
        "model": live.model,
        "image": live.image,
        "managed": live.managed,
        "reasoning_parser": value_of("--reasoning-parser", arguments),
        "tool_call_parser": value_of("--tool-call-parser", arguments),
        "enable_thinking": switches.get("enable_thinking", switches.get("thinking")),
        "skip_special_tokens": request.get("skip_special_tokens"),
    }
    return {
        name: value if isinstance(value, str) else "" if value is None else json.dumps(value)
        for name, value in labels.items()
    }
