from stream_ids.runtime.store.activity import ActivityStore


def report(store, worker, **directions):
    store.report(worker, "m1", 7, records=50, rejects=1, labels={"a:b": 49}, directions=directions)


def test_workers_add_up_at_every_step_of_the_timeline(settings):
    store = ActivityStore(settings)
    report(store, "one")
    report(store, "two")
    status = store.status()
    assert (status.lag, status.warnings) == (14, [])
    assert status.records_per_s > 0
    for span_s in (900, 3600, 86_400, 7 * 86_400):
        step_s, buckets = store.timeline(span_s)
        assert step_s * len(buckets) == span_s
        assert sum(bucket.labels.get("a:b", 0) for bucket in buckets) == 98
        assert sum(bucket.rejects for bucket in buckets) == 2


def test_silence_is_noticed_and_a_clean_exit_is_not_silence(settings, monkeypatch):
    store = ActivityStore(settings)
    report(store, "crashed")
    report(store, "stopped")
    store.leave("stopped")
    later_s = store.begin() + 60
    monkeypatch.setattr(store, "begin", lambda: later_s)
    status = store.status()
    assert [worker.name for worker in status.silent] == ["crashed"]
    assert "No worker is reporting" in status.warnings[0]


def test_home_networks_that_match_nothing_are_noticed(settings):
    store = ActivityStore(settings)
    report(store, "one", external=5)
    assert store.status().warnings == []
    report(store, "one", external=500)
    assert "HOME_NETS" in store.status().warnings[0]
    report(store, "one", outbound=500)
    assert store.status().warnings == []
