import threading

from tests.otlp.collector import ACCEPTED, attributes
from tests.sidecar.running import PATIENCE, Sidecar, wait_until
from tests.sidecar.traffic import Model, ask


def test_a_receiver_that_hangs_holds_up_nothing_and_later_gets_all(collector, tmp_path):
    headers, flags, released = tmp_path / "headers", tmp_path / "flags", threading.Event()
    headers.write_text("\ufeff# for the collector\r\nAuthorization: Bearer hunter2\r\n")
    flags.write_text(f"--otlp-url {collector.url}/otel\n--otlp-headers-file {headers}\n")
    collector.answer = lambda body: released.wait(PATIENCE) and ACCEPTED
    with Model() as model, Sidecar(model.url, tmp_path / "data", f"@{flags}") as sidecar:
        ask(sidecar, "first")
        wait_until(lambda: collector.requests, "the first attempt")
        for tag in ("second", "third"):
            ask(sidecar, tag)
        logged = [entry["id"] for entry in sidecar.wait_for_log(3)]
        assert sidecar.metrics()["dgxlens_otlp_backlog_exchanges"] == 3

        released.set()
        wait_until(lambda: sidecar.metrics()["dgxlens_otlp_exported_exchanges_total"] == 3)
        assert collector.ids == logged
        path, sent = collector.requests[0]
        assert (path, sent["Authorization"]) == ("/otel", "Bearer hunter2")
        link = attributes(collector.spans[0])["dgxlens.exchange.url"]
        assert link == f"{sidecar.admin_url}/exchanges/{logged[0]}"
        assert "hunter2" not in sidecar.output

        flags.write_text("")
        sidecar.redeploy()
        wait_until(lambda: not (sidecar.data / "otlp.json").exists(), "the bookmark to go")
        assert sidecar.pids("exporter") == []
        assert "dgxlens_otlp_healthy" not in sidecar.metrics()
        assert sidecar.stop() == 0
