"""Gives a data folder an error budget, as `dgxlens proxy --budget` does."""

from textwrap import dedent

from dgxlens.datadir.whereabouts import SidecarAddress


def give_budget(data, text):
    file = data.with_name("budget.yml")
    file.write_text(dedent(text))
    data.mkdir(exist_ok=True)
    SidecarAddress(relay_url="", relay_key="", budget_file=str(file)).write(data)
    return file
