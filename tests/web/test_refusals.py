from dgxlens.datadir import audit
from dgxlens.web.refusals import MOST_A_MINUTE
from tests.web.door import door, logged_in, visitor


def test_a_refused_change_is_logged_with_the_name_and_none_of_its_text(tmp_path):
    app = door(tmp_path)
    reader, (browser, csrf) = visitor(app, "read"), logged_in(app, "read")
    answers = [
        reader.post("/api/v1/replays", json={"exchange": "a private matter"}),
        reader.get("/api/v1/backup"),
        browser.post("/exchanges/abc-1/replay", data={"csrf": csrf}),
        visitor(app, "scrape").get("/api/v1/exchanges"),  # only a query
        visitor(app).post("/api/v1/replays"),  # no one to name
    ]
    assert [each.status_code for each in answers] == [403, 403, 403, 403, 401]
    assert [(each.by, each.result, each.what, each.detail) for each in audit.latest(tmp_path)] == [
        ("readr", "refused", "POST /exchanges/abc-1/replay", ""),
        ("readr", "refused", "GET /api/v1/backup", ""),
        ("readr", "refused", "POST /api/v1/replays", ""),
    ]


def test_one_name_has_only_so_many_logged_in_a_minute(tmp_path):
    app = door(tmp_path)
    for role in ["read"] * (MOST_A_MINUTE + 3) + ["scrape"]:
        visitor(app, role).post("/api/v1/replays")
    other, last, *earlier = audit.latest(tmp_path)
    assert (other.by, len(earlier) + 1) == ("scraper", MOST_A_MINUTE)
    assert "not logged" in last.detail


def test_refusals_push_no_action_out_of_the_files_or_the_listing(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_REFUSALS_FILE_BYTES", 1000)
    with audit.logged(tmp_path, "erase"):
        pass
    for _ in range(30):
        audit.refused(tmp_path, "replay", by="reader")
    assert len(audit.latest(tmp_path)) < 20
    assert [each.what for each in audit.latest(tmp_path, 4)] == ["replay"] * 3 + ["erase"]
