"""A throwaway Redis on loopback, with a password."""

import subprocess
from contextlib import suppress

import redis

from tests.support.environment import free_port, require_program, wait_until

PASSWORD = "broker-s3cret-word"


class Redis:
    """Use as a context manager. Given a folder, it also speaks TLS, with a self-signed certificate there."""

    def __init__(self, tls_folder=None):
        self.program = require_program("redis-server", "valkey-server")
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.tls_options = self._certify(tls_folder) if tls_folder else []

    def _certify(self, folder):
        self.certificate, key, port = folder / "redis.crt", folder / "redis.key", free_port()
        self.tls_url = f"rediss://:{PASSWORD}@127.0.0.1:{port}/0"
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run(
            [require_program("openssl"), *request.split(), *files], check=True, capture_output=True
        )
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", key]
        return ["--tls-port", str(port), "--tls-auth-clients", "no", *files]

    def __enter__(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        self.process = subprocess.Popen(
            [self.program, *options, *self.tls_options], stdout=subprocess.DEVNULL
        )
        wait_until(self._answers, "Redis")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as client:
            return client.ping()
