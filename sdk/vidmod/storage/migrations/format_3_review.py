"""The tables of the audit trail and the service, as format 3 added them. Never change them here."""

import sqlalchemy as sa

tables = sa.MetaData()

_Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")

audit = sa.Table(
    "audit",
    tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("actor", sa.String, nullable=False),
    sa.Column("via", sa.String, nullable=False),
    sa.Column("action", sa.String, nullable=False),
    sa.Column("subject", sa.JSON, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("item_digest", sa.String),
    sa.Column("case_key", _Key),
    sa.Index("ix_audit_actor", "actor", "key"),
    sa.Index("ix_audit_action", "action", "key"),
    sa.Index("ix_audit_item", "item_digest", "key"),
    sa.Index("ix_audit_case", "case_key", "key"),
    sqlite_autoincrement=True,
)

_REFUSAL = "'the audit trail cannot be changed'"
_AUDIT_GUARDS = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_{name} BEFORE {event} BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for name, event in (
            ("update", "UPDATE ON audit"),
            ("delete", "DELETE ON audit"),
            ("replace", "INSERT ON audit WHEN EXISTS (SELECT 1 FROM audit WHERE key = NEW.key)"),
        )
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$",
        "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
        "EXECUTE FUNCTION audit_refuse()",
    ],
}

audit_items = sa.Table(
    "audit_items",
    tables,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("bank", sa.String, nullable=False),
    sa.Column("item", sa.String, nullable=False),
)

tokens = sa.Table(
    "tokens",
    tables,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("role", sa.String, nullable=False),
    sa.Column("digest", sa.String, nullable=False, unique=True),
    sa.Column("added", sa.Double, nullable=False),
)

sessions = sa.Table(
    "sessions",
    tables,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("token", sa.ForeignKey("tokens.name", ondelete="CASCADE"), nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

checks = sa.Table(
    "checks",
    tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("submitter", sa.String, nullable=False),
    sa.Column("id", sa.String, nullable=False, index=True),
    sa.Column("uploader", sa.String, index=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("sha256", sa.String, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("submitted", sa.Double, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("due", sa.Double),
    sa.Column("lease", sa.String),
    sa.Column("setbacks", sa.Integer, nullable=False),
    sa.Column("media", sa.String),
    sa.Column("media_until", sa.Double, index=True),
    sa.Column("verdict", sa.JSON(none_as_null=True)),
    sa.UniqueConstraint("submitter", "id"),
    sa.Index("ix_checks_due", "state", "due"),
    sa.Index("ix_checks_submitter", "submitter", "key"),
    sqlite_autoincrement=True,
)

mentions = sa.Table(
    "mentions",
    tables,
    sa.Column(
        "check_key", sa.ForeignKey("checks.key", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("bank", sa.String),
    sa.Column("item", sa.String),
    sa.Column("policy", sa.String),
    sa.Column("flagged", sa.Boolean, nullable=False),
    sa.Index("ix_mentions_bank", "bank", "flagged", "check_key"),
    sa.Index("ix_mentions_item", "item"),
    sa.Index("ix_mentions_policy", "policy", "flagged", "check_key"),
)

cases = sa.Table(
    "cases",
    tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("check_key", sa.ForeignKey("checks.key"), nullable=False, unique=True),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("outcome", sa.String),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("opened", sa.Double, nullable=False),
    sa.Column("closed", sa.Double),
    sa.Column("closed_by", sa.String),
    sa.Column("claimed_by", sa.String),
    sa.Column("claimed_until", sa.Double),
    sa.Column("appeal_until", sa.Double),
    sa.Column("appealed", sa.Double),
    sa.Column("appeal", sa.String),
    sa.Index("ix_cases_queue", "state", "key"),
    sa.Index("ix_cases_claims", "claimed_by", "state", "key"),
    sqlite_autoincrement=True,
)

decisions = sa.Table(
    "decisions",
    tables,
    sa.Column("case_key", sa.ForeignKey("cases.key"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("decision", sa.String, nullable=False),
    sa.Column("reason", sa.String, nullable=False),
    sa.Column("reviewer", sa.String, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("on_appeal", sa.Boolean, nullable=False),
)

webhooks = sa.Table(
    "webhooks",
    tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("url", sa.String, nullable=False),
    sa.Column("secret", sa.String, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("submitter", sa.String),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sqlite_autoincrement=True,
)

deliveries = sa.Table(
    "deliveries",
    tables,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("webhook_key", sa.ForeignKey("webhooks.key", ondelete="CASCADE"), nullable=False),
    sa.Column(
        "check_key", sa.ForeignKey("checks.key", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("id", sa.String, nullable=False),
    sa.Column("event", sa.String, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("problem", sa.String),
    sa.Column("due", sa.Double),
    sa.Index("ix_deliveries_due", "webhook_key", "due"),
    sqlite_autoincrement=True,
)


def create(sql: sa.Connection) -> None:
    tables.create_all(sql, checkfirst=False)
    for statement in _AUDIT_GUARDS[sql.dialect.name]:
        sql.exec_driver_sql(statement)
