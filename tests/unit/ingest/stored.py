import json

from sqlalchemy import select

from airflow_lineage_provider.store import Store
from airflow_lineage_provider.store.tables import events


def stored_events(url):
    """What a new connection finds, so only what was committed, by job name."""
    with Store.open(url) as store, store.database.reading() as connection:
        found = map(json.loads, connection.execute(select(events.c.body)).scalars())
        return sorted(found, key=lambda event: (len(event["job"]["name"]), event["job"]["name"]))
