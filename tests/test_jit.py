import pytest
from numba.core import caching

from catneuro_base import jit


def doubled(value):
    return 2 * value


def read_only(*_):
    raise OSError(30, "Read-only file system")


def test_with_no_folder_to_write_it_compiles_and_warns(monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        compiled = jit.compiled(doubled)
    assert compiled(4) == 8


def test_a_cache_that_cannot_be_written_later_costs_no_result(monkeypatch):
    monkeypatch.setattr(jit, "_source_digest", lambda module: "")
    compiled = jit.compiled(doubled)
    monkeypatch.setattr(caching.IndexDataCacheFile, "save", read_only)
    assert (compiled(4), len(compiled.stats.cache_misses)) == (8, 1)
