"""Keep the reminders and routines that people set up in the chat."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    texts = ("platform", "room", "agent", "owner", "owner_name", "prompt", "time_zone")
    op.create_table(
        "routines",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        *(sa.Column(name, sa.Text()) for name in ("root", "cron")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("direct", "paused")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("number", "failures")),
        sa.Column("once_at", sa.Double()),
        sa.Column("at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("routines_room", "routines", ["platform", "room"])
