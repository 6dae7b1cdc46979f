"""Are the agents getting good answers? If not, since when and why?"""

from tools.dashboards import agents, budget, gpu_and_host, inference
from tools.dashboards.board import Dashboard, board
from tools.dashboards.panels import (
    RED_AT_ZERO,
    Column,
    Panel,
    falling,
    graph,
    light,
    rising,
    table,
    to_the_log,
)
from tools.dashboards.promql import (
    AGENT,
    BAD,
    HOST,
    JUDGED,
    SERVER,
    SIDECAR,
    TRAFFIC,
    WHERE,
    or_zero,
    per_minute,
    with_page,
)

_RECORDING = f"dgxlens_recording_healthy{{{SERVER}}} == 1"
_TARGETS = f'up{{job=~"vllm|wirelog|node|gpu|prometheus|alertmanager", {HOST}, server=~"$server|"}}'
# The dead man's switch always fires.
_FIRING = f'ALERTS{{alertstate="firing", severity!="none", {HOST}, server=~"$server|"}}'


def _lights() -> list[Panel]:
    good = f'sum(increase(dgxlens_exchanges_total{{{TRAFFIC}, outcome="ok"}}[15m]))'
    judged = f"sum(increase(dgxlens_exchanges_total{{{TRAFFIC}, {JUDGED}}}[15m]))"
    findings = f"dgxlens_last_finding_timestamp_seconds{{{AGENT}}}"
    results = " or ".join(
        f'{grade} * (dgxlens_verify_result{{{SERVER}, result="{result}"}} == 1)'
        for grade, result in ((2, "fail"), (1, "inconclusive"), (0, "pass"))
    )
    return [
        light(
            "Good answers",
            "Of the last 15 minutes' replies, the share that was neither wrong, failed nor cut off."
            " A wrong reply is a 2xx with a finding.",
            f"({good} or vector(0)) / {judged} or NaN * count({_RECORDING})",
            falling(0.99, 0.95),
            unit="percentunit",
            details="agents",
        ),
        light(
            "Agents affected",
            "Agents with a finding in the last 15 minutes that is not muted. The table has why.",
            or_zero(f"count(max by (agent) ({findings}) > time() - 900)", _RECORDING),
            words={0: "None"},
            details="agents",
        ),
        light(
            "Stuck",
            "Conversations that circle: the same theme, and no new evidence.",
            or_zero(f"sum(dgxlens_stuck_conversations{{{AGENT}}})", _RECORDING),
            words={0: "None"},
            details="agents",
        ),
        light(
            "Last verify",
            "The worst of the servers' latest verdicts. `dgxlens status` has the evidence.",
            f"max({results})",
            rising(1, 2),
            words={0: "Passed", 1: "Unclear", 2: "Failed"},
            absent="Not run",
        ),
        light(
            "Services down",
            "Targets that Prometheus cannot scrape.",
            f"sum(1 - {_TARGETS})",
            words={0: "None"},
        ),
        light(
            "Wire log",
            "Whether every sidecar records. While one does not, the lights to the left are blind.",
            f'min(dgxlens_recording_healthy{{{SERVER}}} or up{{job="wirelog", {SERVER}}} == 0)',
            RED_AT_ZERO,
            words={0: "Blind", 1: "Recording"},
            details="agents",
        ),
        light(
            "Alerts firing",
            "By this Prometheus's rules, silenced or not.",
            or_zero(f"count({_FIRING})", _TARGETS),
            words={0: "None"},
        ),
        budget.most_spent(details="budget"),
    ]


def _what_went_wrong() -> Panel:
    columns = f"{SIDECAR}, agent, kind, cause, exchange"
    latest = with_page(
        f"1000 * max by ({columns}) (dgxlens_last_finding_info{{{AGENT}}}) > $__from"
    )
    in_range = f"1000 * dgxlens_last_finding_timestamp_seconds{{{AGENT}}} > $__from"
    same = f"{SIDECAR}, agent, kind"
    earliest = f"min by ({same}) (min_over_time(({in_range})[$__range:$__interval]))"
    return table(
        "What went wrong, since when, and why",
        "Each kind of finding for each agent in this time range, with a recent exchange.",
        ["agent", "kind", "cause", "host", "server", "exchange"],
        {
            "Last": Column(latest, "dateTimeFromNow"),
            "First in range": Column(
                f"0 * {latest} + on ({same}) group_left () {earliest} or {latest}", "dateTimeAsIso"
            ),
        },
        empty="No findings in this time range",
        links={"exchange": "/exchanges/{}"},
        height=7,
        prose="cause",
    )


def _alerts() -> Panel:
    since = f"1000 * ALERTS_FOR_STATE and ignoring (alertstate) {_FIRING}"
    subjects = '"agent", "name", "kind", "detector", "container", "gpu", "device"'
    about = f'label_join({since}, "about", " ", {subjects})'
    return table(
        "Firing alerts",
        "`dgxlens manual NAME` says what to do about each.",
        ["alertname", "about", "severity", "host", "server"],
        {"Since": Column(about, "dateTimeFromNow")},
        empty="None",
        height=8,
    )


def build() -> Dashboard:
    bad = per_minute(f"dgxlens_exchanges_total{{{TRAFFIC}, {BAD}}}", f"{SIDECAR}, agent, outcome")
    bad_answers = graph(
        "Bad answers",
        "Click a spike for its exchanges. Blue marks are deploys, and red ones are crashes.",
        "cpm",
        {f"{{{{agent}}}}: {{{{outcome}}}} ({WHERE})": with_page(bad)},
        link=to_the_log(agent="{agent}", outcome="{outcome}"),
        stacked=True,
    ).no_value("No bad answers")
    return board(
        "overview",
        "overview",
        __doc__,
        ["host", "server", "agent"],
        {
            "Now": [_lights()],
            "Since when, and why": [[_what_went_wrong()], [bad_answers, _alerts()]],
            "Load": [
                [agents.outcomes(), agents.first_token(), inference.kv_cache()],
                [gpu_and_host.use(), gpu_and_host.memory(), gpu_and_host.temperature()],
            ],
            "What is live": [[inference.live_settings()]],
        },
    )
