"""The catalog's tables. A change here, or to a chunk's bytes, needs a new FORMAT_VERSION."""

import sqlalchemy as sa

FORMAT_VERSION = 2

tables = sa.MetaData()

# format_version; store_id; recipes, the digests of what made the stored streams; layout, that of
# the indexes; generation, which names those in use; and revision, which is new after every change.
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
    sa.Column("purpose", sa.String, nullable=False),
    sa.Column("threshold", sa.Double),
    sa.Column("thumbnails", sa.Boolean, nullable=False),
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
    sa.Column("source", sa.LargeBinary),  # a path, which need not be UTF-8
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False, index=True),
    sa.Column("excluded", sa.JSON, nullable=False),
    sa.Column("is_hash_list", sa.Boolean, nullable=False),
    sa.Column("added", sa.String, nullable=False),  # ISO 8601
    sa.UniqueConstraint("bank_key", "id"),
    sa.Index("ix_items_forms", "bank_key", "is_hash_list"),
    sqlite_autoincrement=True,
)

# Chunks go by recipe, so `reindex` can write another deployment's beside those in use.
chunks = sa.Table(
    "chunks",
    tables,
    sa.Column("item_key", sa.ForeignKey("items.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("recipe", sa.String, primary_key=True),
    sa.Column("first_row", sa.Integer, primary_key=True),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("start_seconds", sa.Double, nullable=False),
    sa.Column("end_seconds", sa.Double, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.Index("ix_chunks_counts", "recipe", "item_key", "row_count"),
)

# Items that were added or removed, and that the indexes may not show yet. A row is written in the
# change's own commit, so whoever comes next can finish the work of a writer that died.
pending = sa.Table(
    "pending",
    tables,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("item_key", sa.Integer, nullable=False),
    sqlite_autoincrement=True,
)
