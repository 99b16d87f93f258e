"""The catalog's tables. A change here, or to a chunk's bytes, needs a new FORMAT_VERSION."""

import sqlalchemy as sa

FORMAT_VERSION = 1

tables = sa.MetaData()

# format_version, store_id, and recipes: the digest of what made each stored stream.
settings = sa.Table(
    "settings",
    tables,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

banks = sa.Table(
    "banks",
    tables,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("purpose", sa.String, nullable=False, default="blocklist"),
    sqlite_autoincrement=True,
)

# Keys are never reused, so a row left behind in an index cannot pass for a later item's.
items = sa.Table(
    "items",
    tables,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("bank_key", sa.ForeignKey("banks.key"), nullable=False),
    sa.Column("id", sa.String, nullable=False),
    sa.Column("sha256", sa.String, nullable=False),
    sa.Column("source", sa.String),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.UniqueConstraint("bank_key", "id"),
    sqlite_autoincrement=True,
)

chunks = sa.Table(
    "chunks",
    tables,
    sa.Column("item_key", sa.ForeignKey("items.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("stream", sa.String, primary_key=True),
    sa.Column("first_row", sa.Integer, primary_key=True),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("start_seconds", sa.Double, nullable=False),
    sa.Column("end_seconds", sa.Double, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
