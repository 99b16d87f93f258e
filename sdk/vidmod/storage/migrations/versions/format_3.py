"""Items record their tracks and features, banks gain settings, and there are new tables."""

import zlib

import sqlalchemy as sa
from alembic import op
from safetensors.numpy import load

from vidmod.storage.migrations import format_3_review

revision, down_revision = "3", "2"

_settings = sa.table("settings", sa.column("name"), sa.column("value", sa.JSON))
_items = sa.table(
    "items", sa.column("key"), sa.column("is_hash_list", sa.Boolean), sa.column("coverage_key")
)
_chunks = sa.table(
    "chunks", sa.column("item_key"), sa.column("recipe"), sa.column("first_row"), sa.column("data")
)


def upgrade() -> None:
    op.add_column("banks", sa.Column("excuses", sa.JSON))
    op.add_column("banks", sa.Column("sound", sa.String, nullable=False, server_default="lists"))
    op.add_column("items", sa.Column("tracks", sa.Integer, nullable=False, server_default="1"))
    op.create_index("ix_items_content", "items", ["sha256"])
    _move_thumbnails(op.get_bind())
    _record_coverage(op.get_bind())
    _add_policies()
    format_3_review.create(op.get_bind())
    op.bulk_insert(_settings, [{"name": name, "value": {}} for name in ("components", "abandoned")])


def _add_policies() -> None:
    op.create_table(
        "policies",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("definition", sa.JSON, nullable=False),
        sa.Column("sources", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    policy = sa.ForeignKey("policies.key", ondelete="CASCADE")
    op.create_table(
        "policy_rows",
        sa.Column("policy_key", sa.Integer, policy, primary_key=True),
        sa.Column("sample", sa.String, primary_key=True),
        sa.Column("recipe", sa.String, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _move_thumbnails(sql: sa.Connection) -> None:
    """Format 2 kept them as rows of features, each a JPEG file padded with zeros."""
    thumbnails = op.create_table(
        "thumbnails",
        sa.Column(
            "item_key", sa.Integer, sa.ForeignKey("items.key", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("track", sa.Integer, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_thumbnails_moments", "thumbnails", ["item_key", "track", "seconds"])
    is_old = _chunks.c.recipe == "thumbnails"
    places = sql.execute(sa.select(_chunks.c.item_key, _chunks.c.first_row).where(is_old)).all()
    for key, first_row in places:
        is_chunk = is_old & (_chunks.c.item_key == key) & (_chunks.c.first_row == first_row)
        data = sql.execute(sa.select(_chunks.c.data).where(is_chunk)).scalar_one()
        columns = load(zlib.decompress(data))
        rows = [
            {"item_key": key, "track": 0, "seconds": at, "jpeg": padded.tobytes().rstrip(b"\0")}
            for at, padded in zip(columns["starts"].tolist(), columns["vectors"], strict=True)
        ]
        sql.execute(thumbnails.insert(), rows)
    sql.execute(_chunks.delete().where(is_old))


def _record_coverage(sql: sa.Connection) -> None:
    """In format 2 every video had all the store's streams, and every hash list the same one."""
    coverages = op.create_table(
        "coverages",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("features", sa.String, nullable=False, unique=True),
    )
    op.add_column(
        "items", sa.Column("coverage_key", sa.Integer, nullable=False, server_default="0")
    )
    op.drop_index("ix_items_forms", "items")
    op.create_index("ix_items_coverage", "items", ["bank_key", "coverage_key", "enabled"])

    recipes = sa.select(_settings.c.value).where(_settings.c.name == "recipes")
    stored = set(sql.execute(recipes).scalar_one())
    # A `reindex` that was killed may have left the streams of another deployment.
    sql.execute(_chunks.delete().where(_chunks.c.recipe.not_in(stored)))
    lists = sa.select(_items.c.key).where(_items.c.is_hash_list)
    of_lists = sa.select(_chunks.c.recipe).where(_chunks.c.item_key.in_(lists)).distinct()
    for is_hash_list, features in (
        (False, {"pictures", *stored}),
        (True, {"hash-list", *sql.scalars(of_lists)}),
    ):
        text = " ".join(sorted(features))
        sql.execute(coverages.insert().values(features=text))
        key = sa.select(coverages.c.key).where(coverages.c.features == text).scalar_subquery()
        chosen = _items.update().where(_items.c.is_hash_list == is_hash_list)
        sql.execute(chosen.values(coverage_key=key))
