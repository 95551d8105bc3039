"""Finished work, kept on disk so that a killed run resumes."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from crossbiome.errors import InputError

_APPLICATION_ID = 0x43425243  # marks a SQLite file as ours


class Cache:
    """JSON values under keys that digest all that the value depends on."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._lock = database, threading.Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            row = self._database.execute("SELECT value FROM work WHERE key = ?", [key]).fetchone()
        try:
            return None if row is None else json.loads(row[0])
        except (ValueError, TypeError):  # damaged, so the work is done again
            return None

    def put(self, entries: Mapping[str, Any]) -> None:
        rows = [(key, json.dumps(value)) for key, value in entries.items()]
        try:
            with self._lock, self._database:
                self._database.executemany("REPLACE INTO work VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            # A run into the same folder removes the file when it finishes.
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_DBMOVED:
                raise


@contextmanager
def open_cache(path: Path) -> Iterator[Cache]:
    """The cache in a file, which is made if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
            marked = database.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID
            if not marked and database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"{path} is another program's database. Choose another --cache.")
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute("CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, value TEXT)")
            yield Cache(database)
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot use the cache {path}: {error}. Free some space, or move that file away."
        ) from error
