"""The monitoring roles' variables ▶ their files. The alerts themselves are in `dgxlens.monitor`.

targets       what is scraped on one GPU host
prometheus    its scrape files and rules, and the checked values for its config
alertmanager  its config, and what the operator should know; `receivers` are who gets alerts
grafana       puts the dashboards into a Grafana that someone else runs
"""
