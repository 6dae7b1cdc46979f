"""Write a whole data folder, and what the release that wrote it answers about it.

Run it in a checkout of that release: PYTHONPATH=src:lint:. python write_folder.py NEW_FOLDER
"""

import contextlib
import shutil
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from dgxlens.cli import main
from dgxlens.spool import Ending
from tests.recorder.wirelog import Wirelog
from tests.wire.traffic import EXEC, LEAK, events, request, system, user

DEPLOYMENT = {"release": "0.19.0", "model": "google/gemma-4-26B-A4B-it"}
MUTE = ["tool-call-leaked", "--agent=ops", "--reason=known", "--until=2099-01-01"]


def write(target):
    with tempfile.TemporaryDirectory() as data, Wirelog(Path(data)) as wirelog:
        wirelog.converse("Größe?", 5, prompt=[system("You are the butler.")])
        wirelog.send(request(user("Erase me")), agent="secret")
        wirelog.send(status=503, ending=Ending.NO_REPLY, agent="ops")
        wirelog.send(bodies=False, agent="private")
        wirelog.record()
        main(["mute", *MUTE, "--data", data])
        for agent in ("ops", "coder"):
            leak = request(user("Disk?"), tools=[EXEC], stream=True), events(LEAK)
            wirelog.send(*leak, agent=agent, deployment=DEPLOYMENT)
        wirelog.stop()
        main(["erase", "--yes", "--agent=secret", "--data", data])

        with Wirelog(Path(data)) as wirelog:
            wirelog.record()
            wirelog.recorder.close()
            until = f"--until={datetime.now(UTC).isoformat()}"
            target.mkdir()
            (target / "until").write_text(until)
            for command in ("export", "patterns", "mute"):
                with (
                    (target / f"{command}.jsonl").open("w") as out,
                    contextlib.redirect_stdout(out),
                ):
                    main([command, "--format=json", "--data", data, *[until] * (command != "mute")])
            wirelog.converse("Still in the spool", 2, agent="late")
            wirelog.relay.close()
            shutil.copytree(data, target / "data", ignore=shutil.ignore_patterns("*-shm", "*-wal"))
            wirelog.lock = None


if __name__ == "__main__":
    write(Path(sys.argv[1]))
