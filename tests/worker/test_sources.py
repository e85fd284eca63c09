from types import SimpleNamespace

import numpy as np

from unshade_worker.sources import SourceCache, measure_bytes


def test_source_cache_evicts_least_recently_used_entry():
    cache, loaded = SourceCache(max_bytes=250), []
    for job_id in "abacab":
        cache.get_or_load(job_id, "key", lambda job_id=job_id: loaded.append(job_id) or bytes(100))
    assert loaded == list("abcb")


def test_source_cache_keeps_its_entries_when_a_value_is_too_large():
    cache = SourceCache(max_bytes=250)
    cache.get_or_load("small", "key", lambda: b"cached")
    assert len(cache.get_or_load("large", "key", lambda: bytes(251))) == 251
    assert cache.get_or_load("large", "key", lambda: b"reloaded") == b"reloaded"
    assert cache.get_or_load("small", "key", lambda: b"reloaded") == b"cached"


def test_source_cache_frees_removed_jobs():
    cache = SourceCache(max_bytes=250)
    for job_id in "ab":
        cache.get_or_load(job_id, "key", lambda: b"cached")
    cache.evict_removed_jobs(lambda job_id: job_id == "a")
    values = [cache.get_or_load(job_id, "key", lambda: b"reloaded") for job_id in "ab"]
    assert values == [b"cached", b"reloaded"]


def test_measure_bytes_counts_each_reachable_array_once():
    array = np.zeros(10, np.float32)
    value = SimpleNamespace(first=array, nested={"key": [array, b"12345", None]})
    value.cycle = value
    assert measure_bytes(value) == 45
