import pytest
from numba.core import caching, config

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


def test_a_function_awaits_caching_until_its_present_source_is_compiled(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    compiled = jit.compiled(doubled)
    assert jit.awaits_caching(compiled)
    compiled(4)
    assert not jit.awaits_caching(jit.compiled(doubled))
    monkeypatch.setattr(jit, "_source_digest", lambda module: "edited")
    assert jit.awaits_caching(compiled)


def test_a_cache_that_cannot_be_written_later_costs_no_result(monkeypatch):
    monkeypatch.setattr(jit, "_source_digest", lambda module: "")
    compiled = jit.compiled(doubled)
    monkeypatch.setattr(caching.IndexDataCacheFile, "save", read_only)
    assert (compiled(4), len(compiled.stats.cache_misses)) == (8, 1)
