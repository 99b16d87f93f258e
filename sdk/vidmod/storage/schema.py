"""The catalog's tables. A change here, or to a chunk's bytes, needs a script in `migrations`."""

import sqlalchemy as sa

FORMAT_VERSION = 3

tables = sa.MetaData()

# The settings, by name:
#   format_version  the FORMAT_VERSION that the tables have
#   store_id        a random name for the store, and its secret: it places the samples of uploads,
#                   so it must never be shown or exported
#   revision        a random name that changes whenever a bank, an item or a policy does
#   recipes         the digests of the streams that the deployment stores
#   components      the components and options behind those streams, to name them in messages
#   layout          a digest of the indexes that the deployment keeps
#   generation      the name of the set of indexes in use; `reindex` makes a new set
#   abandoned       the indexes of other generations, which have yet to be erased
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
    sa.Column("excuses", sa.JSON(none_as_null=True)),
    sa.Column("sound", sa.String, nullable=False, server_default="lists"),
    sqlite_autoincrement=True,
)

# Each distinct set of features that some item has. `coverage.py` says what the names mean.
coverages = sa.Table(
    "coverages",
    tables,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("features", sa.String, nullable=False, unique=True),  # sorted, with spaces between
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
    sa.Column("tracks", sa.Integer, nullable=False, server_default="1"),
    sa.Column("coverage_key", sa.Integer, nullable=False, server_default="0"),
    sa.UniqueConstraint("bank_key", "id"),
    sa.Index("ix_items_content", "sha256"),
    sa.Index("ix_items_coverage", "bank_key", "coverage_key", "enabled"),
    sqlite_autoincrement=True,
)

# Chunks are keyed by recipe, so `reindex` can write another deployment's beside those in use.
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

thumbnails = sa.Table(
    "thumbnails",
    tables,
    sa.Column("item_key", sa.ForeignKey("items.key", ondelete="CASCADE"), nullable=False),
    sa.Column("track", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("jpeg", sa.LargeBinary, nullable=False),
    sa.Index("ix_thumbnails_moments", "item_key", "track", "seconds"),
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

# Setting a policy replaces its row, so a key stands for one version of it.
policies = sa.Table(
    "policies",
    tables,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("definition", sa.JSON, nullable=False),  # a Policy
    sa.Column("sources", sa.JSON, nullable=False),
    sqlite_autoincrement=True,
)

policy_rows = sa.Table(
    "policy_rows",
    tables,
    sa.Column("policy_key", sa.ForeignKey("policies.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("sample", sa.String, primary_key=True),  # a digest of a sentence or an example
    sa.Column("recipe", sa.String, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
