"""Gives a data folder an error budget, as `dgxlens proxy --budget` does."""

from textwrap import dedent

from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress


def give_budget(data, text):
    file = data.with_name("budget.yml")
    file.write_text(dedent(text))
    data.mkdir(exist_ok=True)
    DataDir(data).address.write(SidecarAddress(relay_url="", relay_key="", budget_file=str(file)))
    return file
