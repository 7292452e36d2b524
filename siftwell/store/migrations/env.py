"""Alembic's entry point: migrate inside the transaction that `upgrade` was given."""

from alembic import context

from siftwell.store.migrations import VERSION_TABLE
from siftwell.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,  # Lends its naming convention to the constraints.
    version_table=VERSION_TABLE,
)
context.run_migrations()
