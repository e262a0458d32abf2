"""Run by Alembic. The version table is the store's own, since the database may be Airflow's."""

from alembic import context

from airflow_lineage_provider.store.tables import VERSION_TABLE

if __name__ == "env_py":  # as Alembic loads it; a plain import does nothing
    context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
    context.run_migrations()
