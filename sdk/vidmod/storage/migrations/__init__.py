"""Alembic scripts that upgrade the catalog. A script's revision is the format that it leads to.

A script must not import the schema or other code of the SDK, since that code changes later.
"""

import threading
from pathlib import Path

import sqlalchemy as sa

OLDEST_FORMAT = 2
_alembic_lock = threading.Lock()  # Alembic keeps the running migration in global variables.


def upgrade(connection: sa.Connection, format_version: int) -> list[str]:
    """Run every script after this format, in the open transaction. Returns what each did."""
    # Alembic is slow to import, and nearly every run does without it.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _alembic_lock:
        command.stamp(config, str(format_version))
        command.upgrade(config, "head")
        scripts = ScriptDirectory.from_config(config).iterate_revisions("head", str(format_version))
        return [f"format {script.revision}: {script.doc}" for script in scripts][::-1]
