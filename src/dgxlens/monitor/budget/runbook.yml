# What the manual says of the alerts that a budget is compiled to.
BudgetNeverBroken:
  severity: It has the rule's `severity`.
  when: >-
    Something that the budget never allows was seen in the last 15 minutes. On a deployed host the
    three kinds of leak arrive as [LeakOnTheWire](#leakonthewire) instead.
  do: >-
    Read the exchange that the message names with `dgxlens show ID`.

BudgetBurningFast:
  severity: It has the rule's `severity`.
  when: >-
    An agent has spent 2% of a window's budget in one hour, or 5% in six hours, and is still
    spending. In a window of 30 days, that is 14.4 or 6 times the tolerated rate. It takes at least
    three bad exchanges. Failures during a deploy or while vLLM is down do not raise it.
  do: >-
    Find the cause with `dgxlens patterns --agent NAME`, or for slow first tokens with `dgxlens
    top`.

BudgetBurningSlow:
  severity: It is a warning.
  when: >-
    An agent has spent 10% of a window's budget in three days, with at least five bad exchanges, and
    is still spending.
  do: >-
    Find the cause with `dgxlens patterns --agent NAME` and mend it, or raise the rate in the
    budget.

BudgetSpent:
  severity: It has the rule's `severity`.
  when: >-
    A job's run failed or took too long, and that has now happened more often than its rule
    tolerates.
  do: >-
    `dgxlens heartbeat list` shows the job's latest run, and `dgxlens budget` how much is spent.

BudgetUnwatched:
  severity: Its severity is the rule's `when_silent`.
  when: >-
    A detector that the budget relies on did not run, and the label `detector` says which. Either no
    client reported a check, a detector raised an error, the sidecar does not know a job, or nothing
    is being recorded. The last counts only for rules with `when_silent: critical`.
  do: >-
    Mend what the message names. If a detector raised an error, run `dgxlens rescan` afterwards.

BudgetUnreadable:
  severity: It is a warning.
  when: >-
    The sidecar has not been able to read its budget file for a minute, so it takes no pings and
    watches no job.
  do: >-
    `dgxlens budget` names the line at fault.

HeartbeatMissed:
  severity: Its severity is the job's `when_silent`.
  when: >-
    A job is overdue, whether or not it has ever run.
  do: >-
    Look at the job's scheduler, and then at whether its pings get through. `dgxlens heartbeat ping
    NAME` on its machine says why they do not, and ends the alert if they do.

HeartbeatFailed:
  severity: It has the rule's `severity`.
  when: >-
    A job's latest run failed.
  do: >-
    `dgxlens heartbeat list` has the exit status. A good run ends the alert.

HeartbeatOverrun:
  severity: It has the rule's `severity`.
  when: >-
    A job's run is taking too long, or was killed before it could say that it had ended.
  do: >-
    Stop the run, or raise the job's `longest`. A good run ends the alert.
