"""The baseline: the tables of the first release."""

revision, down_revision = "2", None


def upgrade() -> None:
    """No older format was released, so there is nothing to upgrade from."""
