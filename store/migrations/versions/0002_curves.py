"""Executions' curves and the lines that their scores came from, and fingerprints of a run's data."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NEW_COLUMNS = (
    ("executions", "forms", "{}"),
    ("logs", "lines", "{}"),
    ("logs", "curve", "[]"),
    ("runs", "fingerprints", "{}"),
)


def upgrade() -> None:
    for table, column, empty in NEW_COLUMNS:
        op.add_column(table, sa.Column(column, sa.JSON(), nullable=False, server_default=empty))
