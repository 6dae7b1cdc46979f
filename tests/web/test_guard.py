"""Sessions, names and limits. `test_every_route` holds each route to its right."""

import pytest

from dgxlens.datadir import DataDir
from dgxlens.operations.dispatch import Caller
from dgxlens.web import credentials
from dgxlens.web.guard import MAX_BODY, MAX_STRANGERS_BODY
from tests.recorder.upstream import serving
from tests.web.door import ADDRESS, SECRETS, door, logged_in, visitor

API = "/api/v1/coverage"


@pytest.fixture
def app(wirelog):
    wirelog.recorded()
    return door(wirelog.data)


@pytest.mark.parametrize("address", [ADDRESS, "https://192.0.2.7"])
def test_the_cookie_is_hidden_from_scripts_and_other_sites_and_is_no_token(app, address):
    answer = visitor(app, address=address).post("/login", data={"token": SECRETS["read"]})
    cookie = answer.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert ("Secure" in cookie) is address.startswith("https")
    assert SECRETS["read"] not in cookie


@pytest.mark.parametrize("role", ["scrape", "key"])
def test_only_a_token_that_can_read_logs_in(app, role):
    answer = visitor(app).post("/login", data={"token": SECRETS[role]})
    assert (answer.status_code, "set-cookie" in answer.headers) == (401, False)


def test_a_cookie_is_worth_nothing_after_its_logout(app):
    browser, csrf = logged_in(app, "read")
    kept = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    assert visitor(app).get(API, headers={"Cookie": kept}).status_code == 200
    browser.post("/logout", data={"csrf": csrf})
    assert visitor(app).get(API, headers={"Cookie": kept}).status_code == 401


def test_a_code_works_once_and_not_for_long():
    now, reader = [0], Caller("reader", frozenset())
    kept = credentials.Sessions(lambda: now[0])
    prompt, late = kept.new_code(reader), kept.new_code(reader)
    assert (kept.redeem(prompt), kept.redeem(prompt)) == (reader, None)
    now[0] = credentials.CODE_SECONDS
    assert kept.redeem(late) is None


@pytest.mark.parametrize(
    ("asked", "led_to"),
    [
        ("/log?agent=a", "/log?agent=a"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("/\t/example.com", "/"),
        ("https://example.com", "/"),
    ],
)
def test_the_login_leads_only_to_this_site(app, asked, led_to):
    answer = visitor(app).post("/login", data={"token": SECRETS["read"], "next": asked})
    assert answer.headers["location"] == led_to


@pytest.mark.parametrize(
    ("host", "known"),
    [
        ("lens.example.com", True),
        ("LENS.example.com.:8002", True),
        ("localhost:8002", True),
        ("[::1]:8002", True),
        ("lens.example.com.example.net", False),
        ("127.0.0.1.example.net", False),
        ("lens.example.com@example.net", False),
        ("spark", False),
        ("", False),
    ],
)
def test_a_host_other_than_the_configured_names_is_refused(wirelog, host, known):
    wirelog.recorded()
    app = door(wirelog.data, names=["lens.example.com"])
    for client, path in (visitor(app, "admin"), API), (visitor(app), "/login"):
        assert client.get(path, headers={"Host": host}).status_code == (200 if known else 400)


def test_with_no_names_a_token_may_use_any_and_a_browser_may_not(app):
    host = {"Host": "lens.example.com"}
    assert visitor(app, "read").get(API, headers=host).status_code == 200
    assert visitor(app).get("/login", headers=host).status_code == 400
    assert visitor(app).get("/login", headers={"Host": "spark:8002"}).status_code == 200


@pytest.mark.parametrize(
    ("role", "path", "limit"),
    [(None, "/login", MAX_STRANGERS_BODY), ("operate", "/api/v1/pins", MAX_BODY)],
)
def test_a_body_has_a_limit(app, role, path, limit):
    client = visitor(app, role)
    assert client.post(path, content=b" " * limit).status_code != 413
    assert client.post(path, content=b" " * (limit + 1)).status_code == 413


def test_many_wrong_tokens_are_held_up_and_one_stale_token_is_not(app, monkeypatch):
    monkeypatch.setattr(credentials, "LONGEST_QUEUE", 0)

    def statuses(tokens):
        offers = ({"Authorization": f"Bearer {token}"} for token in tokens)
        return [visitor(app).get(API, headers=offer).status_code for offer in offers]

    assert set(statuses(["stale"] * 2 * credentials.FREE_GUESSES)) == {401}
    assert statuses(range(credentials.FREE_GUESSES))[-2:] == [401, 429]


@pytest.mark.parametrize("field", ["against", "url", "upstream"])
def test_a_replay_cannot_name_a_server(app, wirelog, field):
    reached = []
    with serving(lambda body: reached.append(body) or b"{}") as elsewhere:
        order = {"exchange": wirelog.ids()[0], field: elsewhere}
        answer = visitor(app, "admin").post("/api/v1/replays", json=order)
    assert (answer.status_code, reached) == (400, [])
    assert f"unknown field `{field}`" in answer.json()["error"]


def test_a_fault_of_ours_is_worded_as_other_errors_and_quotes_nothing(app, monkeypatch):
    monkeypatch.setattr(DataDir, "coverage", lambda *_: {}["a prompt"])
    client = visitor(app, "read")
    client._transport.raise_server_exceptions = False
    answer = client.get(API)
    assert (answer.status_code, answer.json()["code"]) == (500, "internal-error")
    assert "a prompt" not in answer.text


def test_hiding_our_own_exchanges_is_no_filter_to_erase_by(wirelog):
    theirs, ours = wirelog.send(agent="ops"), wirelog.send(agent="dgxlens-verify")
    wirelog.record()
    admin = visitor(door(wirelog.data), "admin")
    assert admin.delete("/api/v1/exchanges?hide_own=true").status_code == 400
    for filters, wanted in {"": [ours, theirs], "hide_own=true": [theirs]}.items():
        listed = admin.get(f"/api/v1/exchanges?{filters}").json()["exchanges"]
        assert [each["id"] for each in listed] == wanted
