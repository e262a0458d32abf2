"""The app on a real loopback socket, as the clients need."""

import contextlib
import socket
import threading

import uvicorn

from airflow_lineage_provider.server.app import create_app


@contextlib.contextmanager
def serving(store, token=None):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(store, token), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
