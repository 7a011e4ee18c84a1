"""A real Trino on loopback, with its memory connector. TRINO_HOME names the server's folder."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.environment import free_port, require_program, wait_until


@contextmanager
def trino(folder):
    """Yields its address."""
    home, port = Path(os.environ["TRINO_HOME"]), free_port()
    files = {
        "config.properties": f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
        "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\nplugin.dir=plugin\n"
        "query.client.timeout=10s\ntask.concurrency=1\n",
        "etc/catalog/memory.properties": "connector.name=memory\n",
    }
    (folder / "etc/catalog").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    # Loading all of its plugins would take minutes.
    (folder / "plugin").mkdir()
    (folder / "plugin/memory").symlink_to(home / "plugin/memory")
    options = ["-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]
    options += ["-Duser.timezone=Pacific/Auckland", "-Dconfig=config.properties", "-cp", f"{home}/lib/*"]
    command = [require_program("java"), *options, "io.trino.server.TrinoServer"]

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()[-3000:]
        with suppress(httpx.TransportError, ValueError, KeyError):
            return not httpx.get(f"http://127.0.0.1:{port}/v1/info").json()["starting"]

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_ready, "Trino", seconds=300)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
