"""A throwaway Redis on loopback, with a password."""

import subprocess
from contextlib import suppress

import redis

from tests.support.environment import free_port, require_program, wait_until

PASSWORD = "broker-s3cret-word"


class Redis:
    """Use as a context manager."""

    def __init__(self):
        self.program = require_program("redis-server", "valkey-server")
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def __enter__(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        self.process = subprocess.Popen([self.program, *options], stdout=subprocess.DEVNULL)
        wait_until(self._answers, "Redis")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as client:
            return client.ping()
