"""librdkafka's mock cluster, which speaks Kafka's protocol on a loopback port. Only C can make it fail."""

import contextlib
import ctypes

import confluent_kafka

PRODUCE, FETCH = 0, 1
_library = ctypes.CDLL(confluent_kafka.cimpl.__file__)


def _call(name, *arguments):
    function = getattr(_library, f"rd_kafka_{name}")
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


class Brokers:
    def __init__(self, cluster):
        self._cluster = cluster
        self.address = ctypes.string_at(_call("mock_cluster_bootstraps", cluster)).decode()

    def fail_next(self, request, *names):
        codes = (ctypes.c_int * len(names))(*(getattr(confluent_kafka.KafkaError, name) for name in names))
        _call("mock_push_request_errors_array", self._cluster, request, ctypes.c_size_t(len(names)), codes)


@contextlib.contextmanager
def mock_brokers():
    settings, no_message = _call("conf_new"), (None, ctypes.c_size_t(0))
    for name, value in ((b"test.mock.num.brokers", b"1"), (b"log_level", b"0")):
        _call("conf_set", settings, name, value, *no_message)
    owner = _call("new", 0, settings, *no_message)
    try:
        yield Brokers(_call("handle_mock_cluster", owner))
    finally:
        _call("destroy", owner)
