"""Keep the events that have matched a trigger."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "trigger_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("platform", "trigger", "delivery", "state")),
        *(sa.Column(name, sa.Text()) for name in ("thread", "text")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("sent", "at")),
        sqlite_autoincrement=True,
    )
    op.create_index("trigger_events_delivery", "trigger_events", ["trigger", "delivery"])
    op.create_index("trigger_events_trigger", "trigger_events", ["trigger", "state", "id"])
    op.create_index("trigger_events_state", "trigger_events", ["platform", "state"])
    op.create_index("trigger_events_at", "trigger_events", ["at"])
