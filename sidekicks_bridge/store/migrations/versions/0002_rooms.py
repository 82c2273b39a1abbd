"""Mark chatter that has not been looked up yet, and note in which room's HOME each session lies."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("transcript", sa.Column("raw", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("sessions", sa.Column("room", sa.Text(), nullable=False, server_default=""))
