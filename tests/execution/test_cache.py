import sqlite3
from contextlib import closing

from crossbiome.execution.cache import open_cache


def test_a_run_outlives_the_removal_of_its_cache(tmp_path):
    with open_cache(tmp_path / "cache") as cache:
        cache.put({"a": 1})
        (tmp_path / "cache").unlink()
        cache.put({"b": 2})
        assert cache.get("a") == 1
    assert not list(tmp_path.iterdir())


def test_a_damaged_entry_is_work_to_do_again(tmp_path):
    with open_cache(tmp_path / "cache") as cache:
        with closing(sqlite3.connect(tmp_path / "cache")) as database, database:
            database.execute("INSERT INTO work VALUES ('a', '[1,')")
        assert cache.get("a") is None
