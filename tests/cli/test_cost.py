from datetime import UTC, datetime, timedelta

import pytest

from tests.recorder.test_cost import LISTED, spend
from tests.web.scraping import Scrape


def test_every_sum_says_what_it_leaves_out(wirelog, local):
    first, unknown = spend(wirelog)
    whole = "$0.0396 + 1 unknown"
    assert whole in local("top", "--since", "3d").out
    assert whole in local("trace", first.id).out
    assert "cost $0.0198" in local("log").out
    assert "cost unknown" in " ".join(local("show", unknown.id).out.split())
    assert "UTC  $0.0198 + 1 unknown" in local("top", "--daily").out
    days = local("top", "--since", "3d", "--daily", "--agent", "ops", "--format", "json").records
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()
    assert days[0]["since"].startswith(f"{yesterday}T00:00:00")
    assert [(day["cost_usd"], day["unpriced"]) for day in days] == [(0.0198, 0), (0.0198, 1)]
    scrape = Scrape(wirelog)
    assert scrape.by("cost_usd_total", "agent") == {"ops": pytest.approx(2 * LISTED)}
    assert scrape.by("unpriced_exchanges_total", "model") == {"no-such-model": 1}
