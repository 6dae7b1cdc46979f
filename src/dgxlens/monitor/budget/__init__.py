"""The error budget: one YAML file that says what may go wrong, how often, and who would notice.

A **rule** belongs to an agent or a **job**. It **tolerates** something at a rate, or says that it
is **never** allowed, and names the **detector** that watches for it.

    default.yml  the shipped budget, which a user's file adds to
    runbook.yml  what the manual says of each alert
    fields       YAML ▶ values, with the line of each mistake
    reading      a file ▶ `Budget`, also the one that a running sidecar was given
    pausing      reads the rules that pause an agent
    compiling    `Budget` ▶ Prometheus's rule groups, from `burn_alerts`, `never_alerts` and
                 `silence_alerts`; `promql` quotes for them all
    spending     `Budget` and the log ▶ what is spent
"""

from dgxlens.monitor.budget.compiling import rule_groups
from dgxlens.monitor.budget.reading import read_budget

__all__ = ["read_budget", "rule_groups"]
