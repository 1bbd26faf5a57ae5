"""Dagster's SQLite event log, without opening, syncing and closing a database for each event."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

INDEX = "index"
BUSY_SECONDS = 30


class QuickEventLog(SqliteEventLogStorage):
    """Writes the same files. A power cut can lose the last events, but not spoil the log."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "QuickEventLog":
        return cls(inst_data=inst_data, **config_value)

    @cached_property
    def _engines(self) -> dict[str, sqlalchemy.Engine]:
        return {}

    @contextmanager
    def run_connection(self, run_id: str | None = None) -> Iterator[sqlalchemy.Connection]:
        shard = run_id or INDEX
        if shard not in self._engines:
            # Dagster's own connection creates the tables.
            with super().run_connection(shard):
                engine = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args={"timeout": BUSY_SECONDS}
                )
            sqlalchemy.event.listen(engine, "connect", lambda made, _: made.execute("PRAGMA synchronous = NORMAL"))
            self._engines[shard] = engine
        with self._engines[shard].begin() as connection:
            yield connection

    def index_connection(self) -> Any:
        return self.run_connection(INDEX)

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()
