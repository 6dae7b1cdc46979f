"""Write the Grafana role's dashboard, with Grafana's own SDK."""

import itertools
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

TARGET = Path(__file__).parents[1] / "roles/grafana/files/overview.json"
SOURCE = models.DataSourceRef(type_val="prometheus", uid="dgxlens-prometheus")


def panel(builder: Any, title: str, description: str, unit: str, queries: dict[str, str]) -> Any:
    """`queries` maps each legend to its expression."""
    builder.title(title).description(description).unit(unit).datasource(SOURCE)
    for letter, (legend, expression) in zip("ABCD", queries.items(), strict=False):
        query = prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(letter)
        builder.with_target(query)
    return builder


def light(title: str, description: str, expression: str) -> Any:
    """A count that is green at zero and red above."""
    steps = [models.Threshold(color="green"), models.Threshold(value=1, color="red")]
    builder = stat.Panel().span(8).height(4).thresholds(dashboard.ThresholdsConfig().steps(steps))
    return panel(builder, title, description, "none", {title: expression})


def graph(title: str, description: str, unit: str, queries: dict[str, str]) -> Any:
    return panel(timeseries.Panel().span(8).height(8).min(0), title, description, unit, queries)


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, sum by (le) (rate({histogram}_bucket[$__rate_interval])))"


def rows() -> dict[str, list[Any]]:
    return {
        "Is anything wrong?": [
            light(
                "Agents with findings",
                "Agents that got a wrong reply in this time range. `dgxlens log` names the cause.",
                "count(max by (agent) (max_over_time(dgxlens_last_finding_timestamp_seconds"
                "[$__range])) > time() - $__range_s) or 0 * count(up{job='wirelog'} == 1)",
            ),
            light("Services down", "Targets that Prometheus cannot scrape.", "sum(1 - up)"),
            light(
                "Sidecars not recording",
                "Traffic flows, and the log is missing it.",
                "sum(1 - dgxlens_recording_healthy)",
            ),
        ],
        "The wire": [
            graph(
                "Exchanges by outcome",
                "`wrong` is a 2xx reply with a finding.",
                "reqps",
                {
                    "{{outcome}}": "sum by (outcome)"
                    " (rate(dgxlens_exchanges_total[$__rate_interval]))"
                },
            ),
            graph(
                "Findings",
                "By kind and agent, since the sidecar started.",
                "none",
                {"{{kind}}: {{agent}}": "sum by (kind, agent) (dgxlens_findings_total)"},
            ),
            graph(
                "Time to first token",
                "As the agents see it.",
                "s",
                {
                    "median": quantile(0.5, "dgxlens_time_to_first_token_seconds"),
                    "95th percentile": quantile(0.95, "dgxlens_time_to_first_token_seconds"),
                },
            ),
        ],
        "vLLM": [
            graph(
                "Tokens a second",
                "Read and written, over all requests.",
                "short",
                {
                    "prompt": "sum(rate(vllm:prompt_tokens_total[$__rate_interval]))",
                    "generated": "sum(rate(vllm:generation_tokens_total[$__rate_interval]))",
                },
            ),
            graph(
                "Requests",
                "Requests wait when the KV cache or the batch is full.",
                "none",
                {
                    "running": "sum(vllm:num_requests_running)",
                    "waiting": "sum(vllm:num_requests_waiting)",
                },
            ),
            graph(
                "KV cache in use",
                "Near 100%, vLLM preempts requests.",
                "percentunit",
                {"in use": "max(vllm:kv_cache_usage_perc)"},
            ),
        ],
        "GPU and host": [
            graph(
                "GPU use",
                "Share of the time in which a kernel ran.",
                "percentunit",
                {"GPU {{gpu}}": "dgxlens_gpu_utilization_ratio"},
            ),
            graph(
                "Memory in use",
                "A DGX Spark has no GPU figure: its GPU uses the host's memory.",
                "percentunit",
                {
                    "host": "1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes",
                    "GPU {{gpu}}": "dgxlens_gpu_memory_used_bytes / dgxlens_gpu_memory_total_bytes",
                },
            ),
            graph(
                "GPU temperature",
                "Of the die.",
                "celsius",
                {"GPU {{gpu}}": "dgxlens_gpu_temperature_celsius"},
            ),
        ],
    }


def text() -> str:
    board = dashboard.Dashboard("dgxlens overview").uid("dgxlens-overview").tags(["dgxlens"])
    board.refresh("30s").time("now-6h", "now")
    ids = itertools.count(1)
    for title, panels in rows().items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for one in panels:
            board.with_panel(one.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    TARGET.write_text(text())
