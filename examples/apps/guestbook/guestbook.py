"""A guestbook with full-text search, kept in PostgreSQL."""

import os
from dataclasses import dataclass

import psycopg
from psycopg.rows import class_row

SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    author text NOT NULL,
    message text NOT NULL CHECK (message <> '')
)
"""


@dataclass(frozen=True)
class Entry:
    author: str
    message: str


class Guestbook:
    def __init__(self) -> None:
        self.connection = psycopg.connect(os.environ["DATABASE_URL"])
        self.connection.execute(SCHEMA)

    def sign(self, author: str, message: str) -> None:
        self.connection.execute("INSERT INTO entries (author, message) VALUES (%s, %s)", (author, message))

    def latest(self, count: int) -> list[Entry]:
        return self._select("ORDER BY id DESC LIMIT %s", count)

    def search(self, words: str) -> list[Entry]:
        return self._select("WHERE to_tsvector('english', message) @@ plainto_tsquery('english', %s)", words)

    def _select(self, clause: str, parameter: int | str) -> list[Entry]:
        with self.connection.cursor(row_factory=class_row(Entry)) as cursor:
            return cursor.execute(f"SELECT author, message FROM entries {clause}", (parameter,)).fetchall()
