from tests.unit.store.stores import lasting_store, store, store_url  # noqa: F401
