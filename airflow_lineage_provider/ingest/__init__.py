"""Brings other producers' events into the store, from files and from Kafka."""
