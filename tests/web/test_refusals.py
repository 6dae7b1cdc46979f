from dgxlens.datadir import DataDir, audit
from dgxlens.datadir.audit import MOST_REFUSALS_A_MINUTE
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
    assert [
        (each.by, each.result, each.what, each.detail) for each in DataDir(tmp_path).audit.latest()
    ] == [
        ("readr", "refused", "POST /exchanges/abc-1/replay", ""),
        ("readr", "refused", "GET /api/v1/backup", ""),
        ("readr", "refused", "POST /api/v1/replays", ""),
    ]


def test_one_name_has_only_so_many_logged_in_a_minute(tmp_path):
    app = door(tmp_path)
    for role in ["read"] * (MOST_REFUSALS_A_MINUTE + 3) + ["scrape"]:
        visitor(app, role).post("/api/v1/replays")
    other, last, *earlier = DataDir(tmp_path).audit.latest()
    assert (other.by, len(earlier) + 1) == ("scraper", MOST_REFUSALS_A_MINUTE)
    assert "not logged" in last.detail


def test_refusals_push_no_action_out_of_the_files_or_the_listing(tmp_path, monkeypatch):
    monkeypatch.setitem(audit.LARGEST_FILES, "refusals", 1000)
    with DataDir(tmp_path).audit.around("admin", None, "erase", ""):
        pass
    for number in range(30):
        DataDir(tmp_path).audit.refused(f"reader-{number}", None, "replay")
    assert len(DataDir(tmp_path).audit.latest()) < 20
    assert [each.what for each in DataDir(tmp_path).audit.latest(4)] == ["replay"] * 3 + ["erase"]
