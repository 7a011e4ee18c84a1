"""The live pages, served on loopback from a thread."""

import socket
import threading
from contextlib import contextmanager

import httpx

from pipelines.pages.server import web_server
from pipelines.runs.monitor import Monitor


@contextmanager
def served(settings, port=0, site=None):
    """A client for the pages of these settings."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = web_server(site or Monitor(settings).site(), "127.0.0.1")
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
