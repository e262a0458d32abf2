"""On librdkafka's mock cluster, which speaks Kafka's protocol on a loopback port."""

import json
from dataclasses import replace

import pytest
from openlineage.client.transport.kafka import KafkaTransport

from airflow_lineage_provider.delivery import admin
from airflow_lineage_provider.delivery.client_events import typed_event
from airflow_lineage_provider.delivery.encoding import encode, message_key
from airflow_lineage_provider.delivery.queue import Message
from airflow_lineage_provider.delivery.transports import kafka, open_transport
from airflow_lineage_provider.delivery.transports.base import Unavailable
from airflow_lineage_provider.record import SourceCode
from devtools.processes import free_port
from tests.unit.delivery.rig import run_of, states, wait_for
from tests.unit.events.samples import whole_run

confluent_kafka = pytest.importorskip("confluent_kafka")


@pytest.fixture
def brokers():
    cluster = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics(timeout=30).brokers.values()
    yield f"{broker.host}:{broker.port}"
    del cluster


def transport(brokers, **producer):
    return {"type": "kafka", "topic": "lineage", "flush": False, "config": {"bootstrap.servers": brokers, **producer}}


def consumed(brokers, count):
    consumer = confluent_kafka.Consumer({"bootstrap.servers": brokers, "group.id": "test", "fetch.wait.max.ms": 10})
    partitions = consumer.list_topics("lineage", timeout=30).topics["lineage"].partitions
    consumer.assign([confluent_kafka.TopicPartition("lineage", number, 0) for number in partitions])
    found = []
    wait_for(lambda: found.extend(consumer.consume(100, 0.05)) or len(found) >= count, "the messages")
    consumer.close()
    return [json.loads(message.value()) for message in found], {message.key() for message in found}


def test_f20_kafka_gets_both_events_in_order_and_later_ones_too(host, brokers):
    dispatcher = host.open(transport(brokers))
    for name in ("first", "second"):
        host.deliver(dispatcher, run_of(name))
    events, keys = consumed(brokers, 4)
    assert states(events) == {"shop.first": ["START", "COMPLETE"], "shop.second": ["START", "COMPLETE"]}
    assert keys == {b"run:prod/shop"}
    assert admin.check_targets(host.configure(), host.lookup)[0][1:] == (True, "the brokers answer")


def test_an_event_too_large_for_kafka_is_shed_and_stays_first(host, brokers):
    start, end = run_of()
    dispatcher = host.open(transport(brokers, **{"message.max.bytes": 20_000}))
    host.deliver(dispatcher, [replace(start, source_code=SourceCode("bash", "#" * 50_000)), end])
    (first, last), _ = consumed(brokers, 2)
    assert (first["eventType"], last["eventType"]) == ("START", "COMPLETE")
    assert "sourceCode" in first["run"]["facets"]["extractionError"]["errors"][0]["errorMessage"]


def test_kafka_confirms_nothing_without_a_broker(host, monkeypatch):
    monkeypatch.setattr(kafka, "_ANSWER_SECONDS", 0.3)
    plan = host.plan(transport(f"127.0.0.1:{free_port()}", acks=0))
    opened = open_transport(plan.targets()[0], host.outbox, plan)
    start, end = (Message(number, "", "run", "key", encode({})) for number in range(2))
    ((message, failure),) = opened.send([start, end])
    assert (message, type(failure)) == (start, Unavailable)
    assert len(opened._producer) == 0, "what the producer kept would be a duplicate of the retry"


def test_message_keys_are_the_clients():
    client = KafkaTransport.__new__(KafkaTransport)
    events = whole_run()
    assert list(map(message_key, events)) == [client._get_message_key(typed_event(event)) for event in events]
