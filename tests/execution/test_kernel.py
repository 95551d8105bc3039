import errno

import numba
from numba.core.caching import IndexDataCacheFile

from crossbiome.execution.kernel import kernel


def double(number):
    return 2 * number


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with monkeypatch.context() as disk:
        disk.setattr(IndexDataCacheFile, "_save_data", full)
        assert kernel(double)(2) == 4
    assert kernel(double)(3) == 6
    cached = kernel(double)
    assert (cached(4), sum(cached.stats.cache_hits.values())) == (8, 1)
