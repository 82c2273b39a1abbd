"""Keep threads' branches and pull requests, and which turns changed files."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "pull_requests",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("thread", "remote", "branch", "base", "channel")),
        sa.Column("turn", _ID, nullable=False),
        sa.Column("pushed", sa.Text()),
        sa.Column("pushed_turn", _ID, nullable=False),
        sa.Column("number", _ID),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("made_draft", sa.Boolean(), nullable=False),
        sa.Column("ci_attempts", sa.Integer(), nullable=False),
        sa.Column("review_attempts", sa.Integer(), nullable=False),
        sa.Column("fix_turn", _ID),
        sa.Column("fix_is_for_review", sa.Boolean(), nullable=False),
        sa.Column("fix_needs_approval", sa.Boolean(), nullable=False),
        sa.Column("handled", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("thread", "remote"),
    )
    op.create_table("changing_turns", sa.Column("turn", _ID, primary_key=True, autoincrement=False))
