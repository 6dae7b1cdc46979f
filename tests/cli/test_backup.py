import threading


def test_a_backup_under_load_is_one_moment_of_the_log(wirelog, dgxlens, tmp_path):
    sent, stop = [wirelog.recorded().id], threading.Event()

    def traffic():
        wirelog.restart_recorder()  # SQLite ties a connection to the thread that opened it
        while not stop.is_set():
            sent.extend(name for name, _, _ in wirelog.converse(f"Job {len(sent)}", 3))
            wirelog.record()
        wirelog.recorder.close()

    wirelog.recorder.close()
    load = threading.Thread(target=traffic)
    load.start()
    backups = [tmp_path / f"{number}.sqlite" for number in range(5)]
    try:
        statuses = [dgxlens("backup", file, "--data", wirelog.data).status for file in backups]
    finally:
        stop.set()
        load.join()
    assert statuses == [0] * 5
    for file in backups:
        saved = dgxlens("log", "--format=json", "--limit=0", "--data", file).ids
        assert saved == sent[: max(1, len(saved))]
        assert dgxlens("log", "--check", "--data", file).status == 0
