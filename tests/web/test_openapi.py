import json
import subprocess
import sys

import pytest
import schemathesis

from dgxlens.web.api import description
from tests.recorder.upstream import serving
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import Sidecar, wait_until
from tests.web.door import door, visitor
from tests.wire.traffic import EXEC, LEAK, events, request, user, whole

FIRST_RELEASED = {
    "/exchanges": {"get", "delete"},
    "/exchanges/{id}": {"get"},
    "/exchanges/{id}/request": {"get"},
    "/exchanges/{id}/response": {"get"},
    "/coverage": {"get"},
    "/patterns": {"get"},
    "/mutes": {"get", "put", "delete"},
    "/rescan": {"post"},
    "/check": {"get"},
    "/backup": {"get"},
}
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
ERASE = "delete_exchanges"


def test_the_description_is_valid_and_has_every_route_that_is_served(wirelog):
    app = door(wirelog.data)
    served = visitor(app, "read").get("/api/v1/openapi.json").json()
    schemathesis.openapi.from_dict(served).validate()
    [api] = (route for route in app.routes if route.path == "/api/v1")
    routes = {(api.path + route.path, min(route.methods).lower()) for route in api.routes}
    assert {
        (path, method) for path in served["paths"] for method in served["paths"][path]
    } == routes
    names = [each["operationId"] for path in served["paths"].values() for each in path.values()]
    assert len(set(names)) == len(names)
    for path, methods in FIRST_RELEASED.items():
        assert methods <= served["paths"][f"/api/v1{path}"].keys()


def with_real_names(schema, exchange):
    """Made-up ids would only ever meet 404, so the real ones are offered beside them."""
    real = [exchange.id, exchange.conversation, "1", "backup"]
    known = {
        **dict.fromkeys(("id", "name", "conversation"), real),
        **dict.fromkeys(("exchange", "subject"), real[:1]),
        **dict.fromkeys(("finding", "kind"), ["tool-call-leaked"]),  # noqa: RUF024
        "agent": [exchange.agent],
    }

    def offering(name, given):
        return {"anyOf": [{"enum": known[name]}, given]} if name in known else given

    schema = json.loads(json.dumps(schema))
    for operation in (each for path in schema["paths"].values() for each in path.values()):
        for parameter in operation["parameters"]:
            parameter["schema"] = offering(parameter["name"], parameter["schema"])
        if body := operation.get("requestBody"):
            name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            fields = schema["components"]["schemas"][name]["properties"]
            fields.update({field: offering(field, given) for field, given in fields.items()})
    return schema


@pytest.mark.parametrize(
    "passes",
    [
        pytest.param([["--phases=fuzzing", "--max-examples=2", "--mode=positive"]], id="short"),
        pytest.param(
            [
                [
                    f"--{choice}-operation-id={ERASE}",
                    "--phases=coverage,fuzzing",
                    "--max-examples=60",
                ]
                for choice in ("exclude", "include")  # or the others would find an empty log
            ],
            id="long",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_schemathesis_finds_no_500_and_no_answer_that_is_not_as_described(tmp_path, passes):
    with Wirelog(tmp_path / "data") as wirelog:
        exchange = wirelog.recorded(request(user("Hi"), tools=[EXEC]), events(LEAK), agent="ops")
    (tmp_path / "budget.yml").write_text("jobs: {backup: {every: 1d}}\n")
    (tmp_path / "api.json").write_text(json.dumps(with_real_names(description(), exchange)))
    with (
        serving(lambda _: whole(LEAK)) as upstream,
        Sidecar(upstream, wirelog.data, "--budget", tmp_path / "budget.yml") as sidecar,
    ):
        wait_until(sidecar.healthy, "the sidecar")
        (tmp_path / "schemathesis.toml").write_text(
            f'headers = {{Authorization = "Bearer {sidecar.admin_token}"}}\n'
        )
        command = [sys.executable, "-m", "schemathesis.cli", "run", "api.json"]
        command += [f"--url={sidecar.admin_url}", f"--checks={CHECKS}", "--seed=1", "--no-color"]
        command += ["--suppress-health-check=all", "--request-timeout=600", "--no-shrink"]
        command += ["--generation-database=none", "--generation-with-security-parameters=false"]
        for flags in passes:
            ran = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
            print(ran.stdout, ran.stderr)
            assert ran.returncode == 0
            assert " generated" in ran.stdout
        assert "Traceback" not in sidecar.output
