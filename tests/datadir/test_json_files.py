import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from dgxlens.datadir import DataDir
from dgxlens.datadir.json_files import DamagedFile
from dgxlens.datadir.state import Hold
from dgxlens.errors import NotFound, UserError


@pytest.fixture
def holds(tmp_path):
    return DataDir(tmp_path).holds


def test_writers_at_once_lose_nothing(holds):
    holds["one"].write(Hold())
    with ThreadPoolExecutor(8) as pool:
        for name in map(str, range(24)):
            pool.submit(holds["one"].update, lambda kept, name=name: Hold([*kept.exchanges, name]))
    assert sorted(map(int, holds["one"].read().exchanges)) == list(range(24))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_mended_in_an_editor_is_read(holds, encoding):
    holds["one"].write(Hold(["a"]))
    path = holds["one"].path
    assert json.loads(path.read_text()) == {"format": 1, "exchanges": ["a"]}
    path.write_text(f"\r\n{path.read_text()}\r\n", encoding)
    assert holds.read_all() == ([Hold(["a"])], [])


@pytest.mark.parametrize(("text", "kind"), [("{", DamagedFile), ('{"format": 2}', UserError)])
def test_one_that_is_damaged_or_newer_is_named_and_never_overwritten(holds, text, kind):
    holds["sound"].write(Hold())
    holds["odd"].path.write_text(text)
    with pytest.raises(UserError, match=r"odd\.json") as failure:
        holds["odd"].update(lambda _: Hold())
    assert (failure.type, holds["odd"].path.read_text()) == (kind, text)
    assert holds.read_all() == ([Hold()], [str(failure.value)])


@pytest.mark.parametrize("name", ["../mutes", "", "a/b"])
def test_no_name_leads_out_of_its_folder(holds, name):
    with pytest.raises(NotFound):
        holds[name]
