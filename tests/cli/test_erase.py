def test_erasing_asks_first(wirelog, local):
    kept, doomed = wirelog.send(agent="a"), wirelog.send(agent="b")
    wirelog.stop()
    assert "would erase 1 exchange for good" in local("erase", "--agent", "b").err
    assert wirelog.ids() == [kept, doomed]
    assert "erased 1 exchange" in local("erase", "--agent", "b", "--yes").out
    assert "records were erased (1 exchange)" in local("log").err
    assert wirelog.ids() == [kept]
