"""From an Airflow connection to a database's names and its catalog."""

from __future__ import annotations

from airflow_lineage_provider.extractors.databases import postgres
from airflow_lineage_provider.extractors.databases.catalog import Endpoint
from airflow_lineage_provider.extractors.databases.connection import Connection


def describe(connection: Connection) -> Endpoint:
    # A hook's own type counts first, since a hook takes a connection of any type.
    types = [*connection.hook_types, connection.type]
    if types[0] == "postgres" and not connection.is_redshift:
        return postgres.endpoint(connection)
    from airflow_lineage_provider.extractors.databases import endpoints

    kind = next((kind for kind in types if kind in endpoints.CONNECTION_TYPES), None)
    return endpoints.CONNECTION_TYPES[kind](connection) if kind else endpoints.unlisted(connection)
