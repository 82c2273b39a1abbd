"""Keep tool calls, check results, grants and requests that can be answered late, and why the bridge began a turn."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def _at() -> sa.Column[float]:
    return sa.Column("at", sa.Double(), nullable=False)


def upgrade() -> None:
    op.add_column("turns", sa.Column("origin", sa.Text()))
    op.create_table(
        "tool_calls",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("turn", _ID, nullable=False),
        *_texts("thread", "agent", "kind", "title", "outcome", "output"),
        sa.Column("exit_code", sa.Integer()),
        _at(),
        sqlite_autoincrement=True,
    )
    op.create_index("tool_calls_thread", "tool_calls", ["thread", "id"])
    op.create_index("tool_calls_at", "tool_calls", ["at"])
    op.create_table(
        "checks", *_texts("thread", "command", "outcome", "output", "tree"), _at(), sa.PrimaryKeyConstraint("thread")
    )
    op.create_table(
        "grants",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("thread", sa.Text()),
        sa.Column("turn", _ID),
        *_texts("agent", "subject", "person", "terms"),
        _at(),
        sqlite_autoincrement=True,
    )
    op.create_index("grants_subject", "grants", ["agent", "subject"])
    op.create_table(
        "late_requests",
        *_texts("thread", "agent", "subject", "card"),
        sa.Column("turn", _ID, nullable=False),
        sa.Column("message", sa.Text()),
        _at(),
        sa.PrimaryKeyConstraint("thread", "agent", "subject"),
    )
