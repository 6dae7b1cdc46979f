"""From metrics to a message on someone's phone.

rules/*.yml    the alerts with their runbooks; `ruleset` makes Prometheus's files of them
routing.yml    how Alertmanager groups them and holds symptoms back
message.tmpl   what Slack and email show
routing        those two and the receivers ▶ Alertmanager's config
trial          sends a test message, and sees who took it
"""

from dgxlens.monitor.alerts.ruleset import rule_files

__all__ = ["rule_files"]
