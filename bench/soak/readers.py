"""Those who read the admin port while the agents talk. Any answer but 200 ends the soak."""

import itertools

import httpx

VIEWS = (
    "/",
    "/log",
    "/exchanges/{id}",
    "/log?finding=any",
    "/conversations/{conversation}",
    "/api/v1/patterns",
    "/exchanges/{id}/stream",
    "/api/v1/exchanges?grep=nowhere&limit=5",
    # Too short for the index. It reads enough to fill a reader's cache within the first third.
    "/api/v1/exchanges?grep=§&limit=5",
    "/api/v1/exchanges/{id}",
    "/metrics",
)
PAUSE_SECONDS = 2


def browse(sidecar, followed, stopping):
    """Follows the log into `followed`, and between two looks opens one view."""
    token = (sidecar.data / "read-token").read_text().strip()
    cursor, latest = "", None
    # The first question waits for the admin port to start.
    with httpx.Client(base_url=sidecar.admin_url, trust_env=False, timeout=120) as client:
        assert client.post("/login", data={"token": token}).status_code == 303
        for view in itertools.cycle(VIEWS):
            last_look = stopping.wait(PAUSE_SECONDS)
            asked = {"order": "recorded", "limit": 1000, "cursor": cursor}
            page = client.get("/api/v1/exchanges", params=asked).raise_for_status().json()
            cursor = page["next"]
            for entry in page["exchanges"]:
                followed.add(entry["id"])
                latest = entry
            if last_look:
                return
            if latest:
                client.get(view.format(**latest)).raise_for_status()
