"""Keep rooms' notes, and index the transcript's words. `store/search.py` describes the index."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_ADD = "INSERT INTO transcript_words (rowid, room, text) SELECT {0}.id, hex({0}.room), substr({0}.text, 1, 50000)"
_REMOVE = (
    "INSERT INTO transcript_words (transcript_words, rowid, room, text) "
    "VALUES ('delete', old.id, hex(old.room), substr(old.text, 1, 50000))"
)
_SQLITE = (
    "CREATE VIRTUAL TABLE transcript_words USING "
    "fts5(room, text, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2')",
    f"{_ADD.format('transcript')} FROM transcript",
    f"CREATE TRIGGER transcript_added AFTER INSERT ON transcript BEGIN {_ADD.format('new')}; END",
    f"CREATE TRIGGER transcript_removed AFTER DELETE ON transcript BEGIN {_REMOVE}; END",
    "CREATE TRIGGER transcript_changed AFTER UPDATE OF text ON transcript WHEN old.text <> new.text "
    f"BEGIN {_REMOVE}; {_ADD.format('new')}; END",
)
# Accents are dropped and punctuation divides words, as on SQLite. PostgreSQL would keep a path or a URL in one piece.
_POSTGRES = (
    r"""
    CREATE FUNCTION transcript_plain(words text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
        SELECT regexp_replace(
            regexp_replace(normalize(left(words, 50000), NFD), '[\u0300-\u036f]', '', 'g'),
            '[\u0001-\u002f\u003a-\u0040\u005b-\u0060\u007b-\u00bf\u2000-\u2bff\ufdd0-\ufe0f\U0001f000-\U0001faff]+',
            ' ', 'g')
    $$
    """,
    """
    CREATE INDEX transcript_words ON transcript USING gin ((
        to_tsvector('english', transcript_plain(text))
        || array_to_tsvector(ARRAY[(id >> 12)::text || ' ' || room])
    )) WITH (fastupdate = off)
    """,
)


def upgrade() -> None:
    op.create_table(
        "notes",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("author_name", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "room", "number"),
    )
    connection = op.get_bind()
    for statement in _SQLITE if connection.dialect.name == "sqlite" else _POSTGRES:
        connection.exec_driver_sql(statement)
