"""`dgxlens proxy`: flags ▶ a checked `Config` ▶ the supervisor.

The sidecar passes every request and reply on unchanged, and records them in the
folder of `--data`. A deploy sets it up for you. By hand it needs two flags:

    dgxlens proxy --upstream http://127.0.0.1:8000 --data ~/wirelog

It takes `/agent/NAME` and `/upstream/NAME` off the path, drops the headers that
belong to one connection, sets `Host` for a named or HTTPS upstream, and
replaces the key if it has one for that upstream. It never sends a request
twice, and a reply has no time limit. When a client leaves, it closes the
upstream's connection, which stops the generation.

SIGTERM or Ctrl-C lets open exchanges end, records them and exits; a second
Ctrl-C cuts them. SIGHUP loads the code, `@FILE`, the keys and the certificates
again without refusing a connection, and changes nothing if they would not
start. If the recorder dies or the disk fills, traffic goes on, and the log
catches up or shows a gap.

With `--keys`, every route but `GET /health` needs a key, in
`Authorization: Bearer`, `x-api-key`, `x-goog-api-key`, `api-key`,
`X-Dgxlens-Key` or `?key=`. A name may have two lines while you rotate its key.
Credentials in headers and URLs are logged only as fingerprints.

    # NAME   KEY                AGENT (optional)
    laptop   4f1c0e9a7b2d5e88
    cron     b27d66c103aa41f0   nightly-report

The file of `--deployment` lets a finding name the flag that caused it. It may
also hold `image`, `model`, `served_name`, `managed`, `deployed_at`, and in
`request` the fields that clients are meant to send.

    {"release": "0.19.0",
     "arguments": ["google/gemma-4-31B-it", "--reasoning-parser", "gemma4"]}

The file of `--prices` gives dollars for a million tokens, by upstream. The
first pattern that fits a model counts. `cache_read` and `cache_write` default
to `input`, and `cache_write_1h` to `cache_write`. Name a `provider` where the
URL does not tell whose price list applies. An exchange is priced when it is
recorded.

    claude:
      models:
        claude-sonnet-*: {input: 2.4, output: 12, cache_read: 0.24}
    gateway:
      provider: openai

The sidecar's own errors have the shape of the API that was called:

- 400: the request's framing is broken or ambiguous, or the caller is paused.
  Anthropic's API gets 423 for a pause.
- 401 or 403: there is no valid key, or the address may not pass.
- 404 or 405: no upstream has that name, or the method is `CONNECT`.
- 408 or 431: a body stopped coming, or a head is too large.
- 502: the upstream gave no valid reply, or a further upstream would get a key
  through a redirect or as clear text at a public address.
- 503, with `Retry-After`: the upstream is stopped or still loading, the request
  cannot wait for a restart, or all connections are busy.
- 504: the upstream took no connection in time.
"""

import argparse
import logging
import os
import re
import socket
from datetime import UTC, datetime
from ipaddress import ip_network
from pathlib import Path
from typing import Any

from dgxlens.datadir import DataDir
from dgxlens.datadir.recorder_lock import is_read_only
from dgxlens.errors import UserError
from dgxlens.inputs import parse_url, read_text
from dgxlens.records.budget import Budget
from dgxlens.records.price import UpstreamPrices
from dgxlens.records.secret import digests_of
from dgxlens.relay import server
from dgxlens.relay.access import Clients
from dgxlens.relay.credentials import SECRET_NAME
from dgxlens.relay.settings import DEFAULT_UPSTREAM, Key, Settings
from dgxlens.sidecar.addresses import (
    host_of,
    leads_to,
    parse_endpoint,
    parse_scrapes,
)
from dgxlens.sidecar.files import (
    GENERATED,
    generated_secret_file,
    read_flags,
    read_headers,
    read_keys,
    read_secret,
    read_tokens,
    read_upstreams,
)
from dgxlens.sidecar.resources import Config, InheritedResources
from dgxlens.sidecar.supervisor import Supervisor

RELAY_PORT, ADMIN_PORT = 8001, 8002
MAX_BODY_LIMIT = 1 << 30


class _FlagsFile(argparse.Action):
    """argparse's own @FILE knows no comments, and reads in the locale's encoding."""

    def __call__(self, parser: Any, namespace: Any, word: Any, option_string: Any = None) -> None:
        if word is None:
            return
        if namespace.file or not word.startswith("@"):
            parser.error(f"unexpected {word!r}: there can be flags, and one @FILE")
        namespace.file = word
        parser.parse_args(read_flags(Path(word[1:])), namespace)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", action=_FlagsFile, metavar="@FILE", help="more flags, one to a line")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--upstream", **many, metavar="[NAME=]URL", help="the model server, or a further one")
    add("--data", type=Path, metavar="DIR", help="where the log is kept")
    add("--listen", **many, metavar="HOST:PORT", help="for clients (127.0.0.1:8001); repeatable")
    add("--admin", **many, metavar="HOST:PORT", help="API and metrics (127.0.0.1:8002); repeatable")
    add("--deployment", type=Path, metavar="FILE", help="JSON with the server's flags")
    add("--host-name", default=socket.gethostname(), metavar="NAME", help="this host, in the log")
    add("--prices", type=Path, metavar="FILE", help="your own prices of models (YAML)")
    add("--check", action="store_true", help="check the flags and their files, and exit")

    add = parser.add_argument_group("who may pass").add_argument
    add("--keys", type=Path, metavar="FILE", help="ask for a key; lines of NAME KEY [AGENT]")
    add("--allow", **many, metavar="NETWORK", help="only these addresses; repeatable")
    add("--tls-cert", type=Path, metavar="FILE", help="TLS for clients and the admin port (PEM)")
    add("--tls-key", type=Path, metavar="FILE", help="its key, if that is a file of its own")
    add("--upstream-key-file", **many, metavar="[NAME=]FILE", help="replaces the client's key")
    add("--upstream-ca", type=Path, metavar="FILE", help="trust these for an HTTPS upstream")

    _add_admin_arguments(parser)

    clients = "A CLIENT is a key's name, an address or a network. Each of these is repeatable."
    add = parser.add_argument_group("what is recorded", clients).add_argument
    add("--record", **many, metavar="CLIENT", help="record only these")
    add("--no-record", **many, metavar="CLIENT", help="never record these")
    add("--no-bodies", **many, metavar="CLIENT", help="record these without their bodies")

    add = parser.add_argument_group("limits").add_argument
    add("--retention-days", type=_number, metavar="N", help="the log's age (30); 0 is no limit")
    add("--max-size", type=_size, metavar="SIZE", help="the log's size (20GB); 0 is no limit")
    add("--max-body", type=_size, metavar="SIZE", help="the most recorded of a body (64MiB)")
    add("--max-spool", type=_size, metavar="SIZE", help="room for what awaits storing (1GiB)")
    add("--max-connections", type=_count, metavar="N", help="the most clients at once (4096)")
    add("--idle-timeout", type=_number, metavar="SECONDS", help="close a silent client (120)")
    add("--drain-timeout", type=_number, metavar="SECONDS", help="let streams end at a stop (600)")
    add("--hold-seconds", type=_number, metavar="N", help="to wait for a planned restart (1800)")
    add("--stall-timeout", type=_number, metavar="SECONDS", help="before a reply is stalled (60)")


def run(args: argparse.Namespace) -> int:
    """Secrets stay in their files: a child is given the path, and reads it when it starts."""
    logging.basicConfig(format="dgxlens proxy: %(message)s")
    if not (args.upstream and args.data):
        raise UserError("name the model server and the log's folder: --upstream URL --data DIR.")
    resources = InheritedResources.inherited()
    settings = _relay_settings(args)
    listen, admin = _endpoints(args.listen, RELAY_PORT), _endpoints(args.admin, ADMIN_PORT)
    origins = [settings.upstream, *(each.origin for each in settings.upstreams.values())]
    if any(leads_to(origin, endpoint) for origin in origins for endpoint in listen):
        raise UserError("--upstream is this sidecar's own --listen. Name the model server's port.")
    _check_admin_flags(args, settings.keys or [])
    prices = _prices_in(args.prices, settings)
    if args.check and resources is None:
        return 0

    os.umask(0o077)
    data = _data_folder(Path(settings.data))
    settings.fingerprint_key = read_secret(generated_secret_file(data / "fingerprint-key"))
    settings.own_key = read_secret(generated_secret_file(data / "own-key"))
    token_file = args.admin_token_file or generated_secret_file(data / "admin-token")
    made = [] if args.tokens else [generated_secret_file(data / name) for name in GENERATED]
    config = Config(
        settings,
        listen,
        admin,
        token_file.absolute(),
        _recorder_flags(args),
        admin_flags=_admin_flags(args, made),
        otlp_flags=_otlp_flags(args),
        public_name=next(iter(args.admin_name), None),
        budget_file=_absolute(args.budget),
        secrets=frozenset(digests_of(_secrets(args, settings, [token_file, *made]))),
        alertmanager_url=args.alertmanager,
    )
    resources = resources or InheritedResources(lifeline=os.pipe())
    resources.acquire(config)
    if not args.check:
        DataDir(data).reserve_names(_budget_of(args))
        DataDir(data).prices.mirror(prices)
        Supervisor(config, resources).run()
    return 0


def _relay_settings(args: argparse.Namespace) -> Settings:
    limits = {
        "max_body": args.max_body,
        "max_spool": args.max_spool,
        "max_connections": args.max_connections,
        "idle_seconds": args.idle_timeout,
        "drain_seconds": args.drain_timeout,
    }
    if 0 in (*limits.values(), args.stall_timeout):
        raise UserError("a limit on bodies, the spool, connections or time must be above 0.")
    further = read_upstreams(args.upstream, args.upstream_key_file)
    first = further.pop(DEFAULT_UPSTREAM)
    settings = Settings(
        data=str(args.data.resolve()),
        upstream=first.origin,
        upstreams=further,
        fingerprint_key="",
        host_name=args.host_name,
        deployment_file=_absolute(args.deployment),
        upstream_key=first.key,
        upstream_ca=_absolute(args.upstream_ca),
        tls_cert=_absolute(args.tls_cert),
        tls_key=_absolute(args.tls_key),
        keys=args.keys and read_keys(args.keys),
        allow=_entries(args.allow),
        record=_entries(args.record),
        no_record=_entries(args.no_record),
        no_bodies=_entries(args.no_bodies),
        **{name: value for name, value in limits.items() if value},
    )
    if args.hold_seconds is not None:
        settings.hold_seconds = args.hold_seconds
    if settings.max_body > MAX_BODY_LIMIT:
        raise UserError("--max-body can be 1GiB at most. Larger bodies are still relayed.")
    if args.deployment and not os.access(args.deployment, os.R_OK):
        logging.warning("cannot read %s yet; exchanges will name no deployment", args.deployment)
    _check_clients(settings)
    _check_certificates(settings)
    return settings


def _recorder_flags(args: argparse.Namespace) -> list[str]:
    flags = {
        "--retention-days": args.retention_days,
        "--max-size": args.max_size,
        "--stall-timeout": args.stall_timeout,
    }
    return [f"{flag}={value}" for flag, value in flags.items() if value is not None]


def _check_clients(settings: Settings) -> None:
    """A mistyped client would record someone who was promised otherwise."""
    for entry in settings.allow:
        try:
            ip_network(entry, strict=False)
        except ValueError:
            raise UserError(f"--allow {entry!r} is not a network, such as 10.0.0.0/8.") from None
    named = Clients([*settings.record, *settings.no_record, *settings.no_bodies]).names
    for name in sorted(named - {key.name for key in settings.keys or ()}):
        raise UserError(f"the client {name!r} is neither a network nor a name in --keys.")


def _check_certificates(settings: Settings) -> None:
    if settings.tls_key and not settings.tls_cert:
        raise UserError("--tls-key needs --tls-cert.")
    for load, flags in [
        (server.listener_tls, "--tls-cert and --tls-key (PEM, matching, with no passphrase)"),
        (server.forwarders, "--upstream-ca (PEM)"),
    ]:
        try:
            load(settings)
        except OSError as error:
            raise UserError(f"cannot use {flags}: {error.strerror}.") from None


def _data_folder(data: Path) -> Path:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {data}: {error.strerror}.") from None
    if is_read_only(data):
        logging.error("the disk of %s is read-only, so traffic is relayed and not recorded", data)
    elif not os.access(data, os.R_OK | os.W_OK | os.X_OK):
        raise UserError(f"cannot write in {data}. Give it to uid {os.getuid()}, or change --data.")
    return data


def _endpoints(values: list[str], default_port: int) -> list[str]:
    return list(dict.fromkeys(parse_endpoint(text, default_port) for text in values or [""]))


def _entries(values: list[str]) -> list[str]:
    return [entry.strip() for value in values for entry in value.split(",")]


def _absolute(path: Path | None) -> str | None:
    return str(path.absolute()) if path else None


def _number(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, 0 or more")
    return float(text)


def _count(text: str) -> int:
    return int(_number(text))


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([KMGT])(I?))?B?", text.strip().upper())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 20GB or 512MiB")
    power = " KMGT".index(match[2] or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _add_admin_arguments(parser: argparse.ArgumentParser) -> None:
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    many: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument_group("the admin port").add_argument
    add(
        "--admin-token-file",
        **file,
        help="the token with all rights (default: made in DIR/admin-token)",
    )
    add(
        "--tokens",
        **file,
        help="lines of NAME watch|read|operate|scrape TOKEN (default: some are made in DIR)",
    )
    add(
        "--admin-name",
        **many,
        metavar="NAME",
        help="a name or URL that it goes by; repeatable, and links use the first",
    )
    add("--scrape", **many, metavar="JOB=URL", help="serve that URL at /scrape/JOB; repeatable")
    add("--alertmanager", metavar="URL", help="show its firing alerts on Home and in `status`")
    add("--private-metrics", action="store_true", help="/metrics needs a token on loopback too")
    add("--budget", **file, help="the error budget (YAML)")

    add = parser.add_argument_group("OpenTelemetry traces").add_argument
    add("--otlp-url", metavar="URL", help="send exchanges to this OTLP/HTTP receiver")
    add("--otlp-headers-file", **file, help="send it these too; lines of NAME: VALUE")
    add("--otlp-content", action="store_true", help="include prompts and replies")


def _check_admin_flags(args: argparse.Namespace, keys: list[Key]) -> None:
    """A child that would not start must fail the redeploy, while the old one still runs."""
    admin = [read_secret(args.admin_token_file)] if args.admin_token_file else []
    taken = {*admin, *(key.secret for key in keys)}
    for token in read_tokens(args.tokens) if args.tokens else ():
        if token.secret in taken:
            raise UserError(
                f"{args.tokens}: the token of {token.name} is also the admin token or an API key."
                " Give each its own."
            )
    for name in args.admin_name:
        host_of(name)
    parse_scrapes(args.scrape)
    _budget_of(args)
    if args.alertmanager is not None:
        parse_url(args.alertmanager, "--alertmanager", "http://127.0.0.1:9093")
    if args.otlp_url is not None:
        parse_url(args.otlp_url, "--otlp-url")
    elif args.otlp_headers_file or args.otlp_content:
        raise UserError("--otlp-headers-file and --otlp-content need --otlp-url.")
    if args.otlp_headers_file:
        read_headers(args.otlp_headers_file)


def _budget_of(args: argparse.Namespace) -> Budget:
    """Without a file there is nothing to check, and no name to reserve."""
    if args.budget is None:
        return Budget()
    from dgxlens.monitor.budget import read_budget  # slow to import

    return read_budget(args.budget)


def _prices_in(file: Path | None, settings: Settings) -> list[UpstreamPrices]:
    if file is None:
        return []
    from dgxlens.monitor.prices import read_prices  # slow to import

    return read_prices(read_text(file), str(file), [DEFAULT_UPSTREAM, *settings.upstreams])


def _secrets(args: argparse.Namespace, settings: Settings, token_files: list[Path]) -> list[str]:
    """All of the sidecar's own, for the log to mask."""
    headers = read_headers(args.otlp_headers_file) if args.otlp_headers_file else {}
    return [
        settings.fingerprint_key,
        *settings.secrets,
        *(token.secret for token in (read_tokens(args.tokens) if args.tokens else ())),
        *map(read_secret, token_files),
        *(value.split()[-1] for name, value in headers.items() if SECRET_NAME.search(name)),
    ]


def _admin_flags(args: argparse.Namespace, made: list[Path]) -> list[str]:
    return [
        *_file_flags({"--tokens": args.tokens, "--keys": args.keys}),
        *_file_flags({"--tls-cert": args.tls_cert, "--tls-key": args.tls_key}),
        *["--private-metrics"] * args.private_metrics,
        *(f"--generated-token={path}" for path in made),
        *(f"--name={host_of(name)}" for name in args.admin_name),
        *(f"--scrape={entry}" for entry in args.scrape),
    ]


def _otlp_flags(args: argparse.Namespace) -> list[str]:
    if args.otlp_url is None:
        return []
    flags = [f"--url={args.otlp_url}", *_file_flags({"--headers-file": args.otlp_headers_file})]
    flags.append(f"--since={datetime.now(UTC).isoformat()}")  # the relay has yet to start
    return flags + ["--content"] * args.otlp_content


def _file_flags(files: dict[str, Path | None]) -> list[str]:
    return [f"{flag}={path.absolute()}" for flag, path in files.items() if path]
