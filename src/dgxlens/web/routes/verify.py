"""Run the probes, list the verdicts, and tell Prometheus of the latest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from dgxlens.records.verdict import Result, Verdict, VerifyRequest
from dgxlens.verify import history
from dgxlens.web.endpoints import Call, Endpoint, Right


class Latest(Struct):
    limit: Annotated[int, Meta(ge=1, le=history.KEPT)] = 10


class Verdicts(Struct):
    verdicts: list[Verdict]


def run_probes(call: Call) -> Verdict:
    from dgxlens.verify.here import verify_here  # the detectors are slow to import

    return verify_here(call.data, call.body)


def list_verdicts(call: Call) -> Verdicts:
    return Verdicts(history.verdicts(call.data, call.query.limit))


ENDPOINTS = [
    Endpoint(
        "POST",
        "/verify",
        run_probes,
        needs=Right.OPERATE,
        summary="Run the probes and the pins through this sidecar, and record the verdict",
        body=VerifyRequest,
        answers=Verdict,
    ),
    Endpoint(
        "GET",
        "/verdicts",
        list_verdicts,
        needs=Right.READ,
        summary="List the latest verdicts, newest first",
        query=Latest,
        answers=Verdicts,
    ),
]


def metrics(data: Path) -> Iterator[Metric]:
    """A run that gave way changes none of these, so that too many of them make verify overdue."""
    past = history.history(data)
    if not (verdict := past.standing):
        return
    result = GaugeMetricFamily(
        "dgxlens_verify_result", "1 for the result of the latest verdict.", labels=["result"]
    )
    for each in (Result.PASS, Result.FAIL, Result.INCONCLUSIVE):
        result.add_metric([each], int(verdict.result is each))
    yield result
    failed = GaugeMetricFamily(
        "dgxlens_verify_probe_failed", "1 for each probe that failed it.", labels=["probe"]
    )
    for probe in verdict.having(Result.FAIL):
        failed.add_metric([probe.name], 1)
    yield failed
    yield GaugeMetricFamily(
        "dgxlens_verify_last_run_timestamp_seconds",
        "When the probes last ran to a verdict.",
        verdict.started_at.timestamp(),
    )
    if past.last_pass:
        yield GaugeMetricFamily(
            "dgxlens_verify_last_pass_timestamp_seconds",
            "When they last passed.",
            past.last_pass.timestamp(),
        )
