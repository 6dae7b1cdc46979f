"""The admin port: every route with the token that it needs, the errors, and the records."""

from collections.abc import Iterator

from dgxlens import records
from dgxlens.monitor.budget.fields import spelt
from dgxlens.monitor.budget.reading import agent_detectors
from dgxlens.operations import every_operation
from dgxlens.operations.dispatch import PREFIX, Operation, Right
from dgxlens.records import budget, exchange, finding, heartbeat, incident, report, speed
from dgxlens.web import api
from dgxlens.web.credentials import RIGHTS_OF_ROLE
from tools.reference._markdown import in_a_row, page, paragraph, table
from tools.reference._records import comments, fields, members, sentence

_OPENING = """
# The API

The admin port, 8002 by default, serves the page and the API that the commands use.
`GET /api/v1/openapi.json` describes every route and field in OpenAPI 3.1. Within `v1`, routes and
fields are added and never taken away. Times are in RFC 3339, with a zone.

    curl -H @auth.txt http://127.0.0.1:8002/api/v1/patterns

## Tokens

`auth.txt` above holds the line `Authorization: Bearer TOKEN`. From another machine, a token that
can read prompts works only through SSH, Tailscale or TLS, as [Security](../security.md) explains.
The admin token has every right, except that a browser's session never has `admin`.
"""
_OUTSIDE = """
## Outside the API

| Address | Needs | What it is |
|---|---|---|
| `/healthz` | Nothing | 200 while relay and recorder are alive, else 503, with any `problems`. |
| `/metrics` | `scrape` | [Metrics](metrics.md). Open to loopback without `--private-metrics`. |
| `/scrape/JOB` | `scrape` | The metrics at the URL of `--scrape JOB=URL`. |
| `/mcp` | `watch` | [The MCP tools](mcp.md). |
| `/` | `read` | The page's Home, which says whether anything is wrong. |
| `/log` | `read` | Exchanges. It takes the filters, `tz`, and `live=1` to follow. |
| `/exchanges/ID` | `read` | One exchange. Add `/changes`, `/stream` or `/wire` for more. |
| `/conversations/ID` | `read` | A conversation's turns. The id of any of its exchanges will do. |
| `/agents`, `/incidents`, `/pauses`, `/rehearsals` | `read` | A view of each. |
| `/manual/TOPIC` | `read` | This manual. |

The page must be served at the root of its address, and needs a browser from mid-2024 or later. It
has been tested in Chromium only. Press `?` on it for its keys.
"""
_FILTERS = """
## Filters and paging

The filters are {filters}, and mean what [the commands' filters](commands.md#filters-and-times) do.
`grep` needs the right `read`. An unknown parameter is refused, since passing over it would widen an
answer or an erasure.

`GET /exchanges` gives `{{exchanges, next, unsearched}}`, and its `order` is `newest`, `oldest` or
`recorded`. Pass `next` as `cursor` until it is null. A page may be empty and still have a `next`,
because a long search gives up its turn. To follow the log, start with `order=recorded&cursor=end`;
in that order there is always a `next`.
"""
_ERRORS = """
## Errors

An error is `{code, error}`, where `error` gives the cause and the fix in words.
"""
_CODES = {
    "bad-request": (400, "A parameter or the body is not valid."),
    "unknown-host": (400, "`Host` is not an address, `localhost` or an `--admin-name`."),
    "unauthorized": (401, "The token is missing or wrong."),
    "forbidden": (403, "The token lacks the right."),
    "tls-required": (403, "This may not travel in clear text."),
    "cross-site": (403, "A browser sent a change from another site's page."),
    "stale-form": (403, "A browser's form is not of this session."),
    "unknown-exchange": (404, "The log has no such exchange."),
    "not-found": (404, "Something else that was named is not there."),
    "no-such-route": (404, "There is no such route. With a wrong method the status is 405."),
    "too-slow": (408, "The body did not arrive in time."),
    "conflict": (409, "It cannot be done as things stand now."),
    "damaged-exchange": (410, "The exchange is stored, but cannot be read."),
    "too-large": (413, "The body is too large."),
    "too-many-guesses": (429, "This address has sent too many wrong tokens."),
    "internal-error": (500, "It is a fault in dgxlens, and the sidecar's output has its trace."),
    "scrape-failed": (502, "The target of `/scrape/JOB` gave no metrics."),
}
_HEALTH = """
## Is anything wrong?

`GET /health`, the page's Home and `dgxlens status` give the same answer, about the last 24 hours.

- **`wrong`** means that an alert is firing, the sidecar cannot record, an agent is paused, locked
  out or unanswered, there was a finding or a failed check, a conversation is stuck, a heartbeat is
  bad, an incident is open, verify fails, or the last deploy failed and nothing has passed since.
- **`unsure`** means none of that, but a reply was `unjudged`, the log has a gap, no agent has
  called, strangers were refused, something could not be read, verify proved nothing, or the last
  deploy is under way, unverified or was taken back.
- **`fine`** means none of those either.

A finding does not count while it is muted, or once its incident is fixed or dismissed. A failed
request counts until its agent is answered again, and for at least an hour unless a deploy follows.
Requests whose client left before the first token count if there are two in a row, or if one waited
30 seconds. Alerts are seen only if the sidecar has `--alertmanager`, which a deploy sets where the
host runs its own.

## The action log

A route that is marked as logged leaves an entry in `actions.jsonl` in the data folder, never with a
prompt, whether a command, the API or the page called it. `dgxlens incident actions` prints them.
An entry's `by` is a token's name, `local:USER` for a command with `--data`, or `ssh:USER` for a
command through SSH, where the user's name is the command's own word. A change that is refused with
403 is kept in a file of its own, so that refusals cannot push actions out.
"""
_BUDGET = """
## The budget file

[`dgxlens budget`](commands.md#budget) describes the file. An unknown or repeated key is an error,
and a key that is left out has this value:
"""
_SPENDING = """
The budget is counted from the wire log. Muted findings spend it. Refused requests, clients' probes
and dgxlens's own requests do not, and an `unjudged` reply is left out of the total for findings. A
leaked call or thought brings its control tokens, so tolerate `control-token-leaked` with it. The
limit of `first-token:` is one of {limits}.

`hosts: any` needs one Prometheus that sees all the hosts. Where each host has its own, declare a
job only in the budget of the host that it pings.
"""
_REPORTS = """
## Heartbeats and reports

A job or a client calls these routes with one of the sidecar's API keys.

    curl -fsS -X POST -H @auth.txt http://spark:8002/api/v1/heartbeats/sync

That says that a run ended well, unless `exit_status` is given and is not 0. A job can overrun only
if it also says when it starts. Where runs overlap, `run` pairs an end with its start, and makes a
retry count once. A job that is not declared gets 404. A job's clock starts when the sidecar gets
its schedule, and its state outlasts restarts and retention.
"""
_CLAIMS = """
`POST /reports` takes the fields below. An API key can report on its own exchanges, and an
operator's token on any. The answer is `{report}`, or `{"queued": true}` while the report waits for
the recorder. The same result for a check counts once, and another result replaces it.
"""
_RECORDS = (
    records.Exchange,
    exchange.Body,
    records.Request,
    records.Message,
    records.ToolCall,
    records.Reply,
    records.Choice,
    records.Usage,
    speed.Timing,
    speed.Cache,
    records.Finding,
    records.Evidence,
    records.Cause,
    finding.Circle,
    records.Pattern,
    incident.Incident,
    incident.Round,
    incident.Event,
    heartbeat.Heartbeat,
)


def text() -> str:
    filters = in_a_row(f"`{name}`" for name in records.Query.__struct_fields__)
    errors = [(str(status), f"`{code}`", said) for code, (status, said) in _CODES.items()]
    errors.append(("503", "[A problem](metrics.md#problems)", "The store cannot be used."))
    return page(
        _OPENING,
        table(("Right", "Allows", "Held by"), _rights()),
        "## Routes",
        f"Each begins with `{PREFIX}`. Fields go in the query, unless the table says JSON.",
        table(("Route", "Needs", "What it does", "Takes", "Gives"), _routes()),
        *map(paragraph, _FILTERS.format(filters=filters).split("\n\n")),
        _ERRORS,
        table(("Status", "Code", "Meaning"), errors),
        _OUTSIDE,
        _HEALTH,
        *_budget(),
        _REPORTS,
        members(heartbeat.State),
        _CLAIMS,
        fields(report.Claim),
        "## Records",
        "These are the main records. The OpenAPI description has all of them.",
        *(block for record in _RECORDS for block in _record(record)),
    )


def _rights() -> Iterator[tuple[str, str, str]]:
    for right in Right:
        roles = [f"`{role}`" for role, rights in RIGHTS_OF_ROLE.items() if right in rights]
        holders = f"{in_a_row(roles)} tokens" if roles else "The admin token alone"
        keys = ", and API keys" if right is Right.REPORT else ""
        yield f"`{right}`", comments(Right)[right.name], holders + keys


def _budget() -> Iterator[str]:
    rule, job = budget.Rule(what=""), budget.Job(name="")
    defaults = [
        ("The file", "`window`", spelt(budget.Budget().window)),
        ("A rule", "`severity`", rule.severity),
        ("A rule", "`when_silent`", rule.when_silent),
        ("A rule", "`silent_after`", spelt(rule.silent_after)),
        ("A job", "`zone`", job.zone),
        ("A job", "`grace`", f"{spelt(job.grace)}, or `every` if that is shorter"),
        ("A job", "`longest`", "until the next run is overdue"),
        ("A job", "`hosts`", "each" if job.on_each_host else "any"),
        ("A job", "`when_silent`", job.when_silent),
        ("A job", "`never`", "`run:failed` and `run:overrun`"),
    ]
    limits = (one.name for one in agent_detectors(()) if one.source is budget.Source.FIRST_TOKEN)
    yield from (_BUDGET, table(("In", "Key", "Default"), defaults))
    yield from map(paragraph, _SPENDING.format(limits=in_a_row(limits)).split("\n\n"))


def _routes() -> Iterator[tuple[str, ...]]:
    for op in sorted([*every_operation(), api.get_description], key=lambda op: op.path):
        needs = f"`{op.needs}`" + (", logged" if op.audited else "")
        yield f"`{op.method} {op.path}`", needs, sentence(op.summary), _takes(op), _gives(op)


def _takes(op: Operation) -> str:
    filters = records.Query.__struct_fields__ if issubclass(op.request, records.Query) else ()
    own = [name for name in op.request.__struct_fields__ if name not in (*filters, *op.path_fields)]
    taken = ", ".join(["The filters"] * bool(filters) + [f"`{name}`" for name in own])
    return f"JSON: {taken}" if op.has_body and taken else taken


def _gives(op: Operation) -> str:
    if op.media_type != "application/json":
        return f"`{op.media_type.partition(';')[0]}`"
    name = "JSON" if op is api.get_description else op.response.__name__
    return f"[{name}](#{name.lower()})" if op.response in _RECORDS else name


def _record(record: type) -> Iterator[str]:
    yield f"### {record.__name__}"
    yield paragraph(sentence(record.__doc__ or ""))
    yield fields(record)
    if record is incident.Incident:
        yield members(incident.State)
