"""`rollout.pyz`: takes an order as JSON on standard input, and answers in JSON.

`rollout.pyz carry-out SERVER` is what the rollout's own unit runs, and `keep-together` a cluster's.
`recover SERVER` runs at each boot.
"""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dgxlens.deploy.rollout import cluster, launcher, sidecar
from dgxlens.deploy.rollout.commands import Answer, Commands
from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.journal import RolloutSettings
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths
from dgxlens.deploy.rollout.ranks import keep_together
from dgxlens.deploy.rollout.sidecar import probe
from dgxlens.deploy.rollout.stages import carry_out
from dgxlens.deploy.rollout.survey import survey
from dgxlens.errors import UserError


def answer(order: dict[str, Any], machine: Machine, root: Path) -> dict[str, Any]:
    if order["do"] == "survey":
        return survey(machine, root)
    if order["do"] in ("verify", "roll-back") and (head := cluster.head_of(root)):
        return {"server": "default", "head": head, **asdict(Answer())}
    if order["do"] == "verify":
        return {"servers": [_verdict(machine, one) for one in HostPaths.of_every_server(root)]}
    if order["do"] == "roll-back":
        paths = HostPaths.of_one_server(root, order["server"])
        found = {"server": paths.server, "sidecar": sidecar.address(paths)}
        return found | _change(order, machine, paths)
    paths = HostPaths(order["server"], root)
    if order["do"] == "follow":
        return launcher.follow(machine, paths, order["id"], order["seen"])
    return {"server": paths.server} | _change(order, machine, paths)


def _verdict(machine: Machine, paths: HostPaths) -> dict[str, Any]:
    return {"server": paths.server, **probe(machine, paths, "manual", lambda _: None)._asdict()}


def _change(order: dict[str, Any], machine: Machine, paths: HostPaths) -> dict[str, Any]:
    check = order.get("check", False)
    orders = Commands(machine, paths, check=check)
    with nullcontext() if check else launcher.one_at_a_time(machine, paths):
        if order["do"] == "roll-back":
            return asdict(orders.roll_back())
        if order["do"] == "recover":
            return asdict(orders.recover())
        if order["do"] == "join":
            return cluster.join(machine, paths, order)
        if order["do"] == "verify-pending":
            return asdict(orders.verify_pending())
        terms, interval = RolloutSettings(**order["terms"]), order["verify_interval"]
        if order["do"] == "watch":
            return asdict(orders.watch(order["deployment"], terms, interval))
        given = orders.deploy(
            Config.from_json(order["config"]),
            terms,
            token=order["token"],
            verify_interval=interval,
            take_over=order["take_over"],
            redeploy=order.get("redeploy", False),
            rotating=order.get("rotating", False),
        )
        return asdict(given)


def main() -> None:
    if sys.argv[1:2] == ["carry-out"]:
        carry_out(Machine(), HostPaths(sys.argv[2]))
        return
    if sys.argv[1:2] == ["recover"]:
        _change({"do": "recover"}, Machine(), HostPaths(sys.argv[2]))
        return
    if sys.argv[1:2] == ["keep-together"]:
        keep_together(Machine(), HostPaths())
    try:
        print(json.dumps(answer(json.load(sys.stdin), Machine(), Path("/"))))
    except (UserError, OSError) as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    main()
