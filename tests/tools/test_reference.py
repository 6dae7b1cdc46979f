"""docs/reference/ says what the code says."""

from tools import reference


def test_each_page_is_current_and_none_is_written_by_hand():
    wanted = reference.pages()
    assert set(reference.FOLDER.iterdir()) == set(wanted), "run `make generated`"
    stale = [path.name for path, text in wanted.items() if path.read_text() != text]
    assert stale == [], "run `make generated`"
