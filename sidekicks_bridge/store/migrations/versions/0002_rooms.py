"""Note each session's HOME, each event's arrival on a steady clock, and which entries are chatter or mark edits."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("transcript", sa.Column("raw", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("transcript", sa.Column("unaddressed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("transcript", sa.Column("edit_of", sa.BigInteger().with_variant(sa.Integer(), "sqlite")))
    op.add_column("inbox", sa.Column("run", sa.Text(), nullable=False, server_default=""))
    op.add_column("inbox", sa.Column("arrived", sa.Double(), nullable=False, server_default=sa.text("0")))
    op.add_column("sessions", sa.Column("room", sa.Text(), nullable=False, server_default=""))
