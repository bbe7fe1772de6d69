"""Audits, lessons, declared knobs, shares of the gain, stopped executions, scores by example, and the phase."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("lines", sa.JSON(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("call", sa.Text()),
    )
    op.create_table(
        "lessons",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("executions", sa.JSON(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("replaces", sa.JSON(), nullable=False),
        sa.Column("call", sa.Text()),
        sa.Column("inherited_from", sa.Text()),
    )
    op.add_column("logs", sa.Column("examples", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("logs", sa.Column("example_feedback", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("edits", sa.Column("ranges", sa.JSON()))
    op.add_column("credits", sa.Column("share", sa.Double()))
    op.add_column("credits", sa.Column("replaces", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("executions", sa.Column("bound", sa.Double()))
    op.add_column("executions", sa.Column("seconds_saved", sa.Double(), nullable=False, server_default="0"))
    op.add_column("logs", sa.Column("reports", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("calls", sa.Column("cached_tokens", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("calls", sa.Column("requests", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("runs", sa.Column("phase", sa.Text(), nullable=False, server_default="search"))
    op.execute("UPDATE runs SET phase = 'done' WHERE status = 'finished'")
