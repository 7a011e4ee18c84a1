"""A real Prometheus Alertmanager on loopback, without clustering and by default with no receiver."""

import subprocess

import httpx

from tests.support.environment import free_port, require_program, wait_until

# An alert that names no end expires after this long.
EXPIRY_SECONDS = 1
_CONFIG = f"""
global: {{resolve_timeout: {EXPIRY_SECONDS}s}}
route: {{receiver: nobody}}
receivers: [{{name: nobody}}]
"""


class Alertmanager:
    """Use as a context manager."""

    def __init__(self, folder, config=_CONFIG):
        self.program = require_program("prometheus-alertmanager", "alertmanager")
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        (folder / "alertmanager.yml").write_text(config)

    def __enter__(self):
        options = [
            "--config.file=alertmanager.yml",
            "--storage.path=alertmanager",
            "--cluster.listen-address=",
        ]
        self.process = subprocess.Popen(
            [self.program, *options, f"--web.listen-address={self.address}"],
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._is_ready, "Alertmanager")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, "Alertmanager did not start"
        try:
            return httpx.get(f"{self.url}/-/ready").is_success
        except httpx.TransportError:
            return False

    def firing(self):
        return httpx.get(f"{self.url}/api/v2/alerts").json()
