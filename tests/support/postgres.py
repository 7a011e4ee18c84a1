"""A throwaway PostgreSQL server, from the system's binaries."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.environment import free_port, unavailable

PASSWORD = "pg-s3cret-word"


def _binaries():
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = shutil.which("initdb") or (installed and installed[-1])
    if not initdb:
        unavailable("PostgreSQL's server binaries (initdb) are not installed")
    return Path(initdb).resolve().parent


class Postgres:
    """Use as a context manager. `options` are server settings, such as timezone="Asia/Tokyo"."""

    def __init__(self, **options):
        self.binaries = _binaries()
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="bandwatch-pg-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.options = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "fsync": "off",
            **options,
        }

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.folder / "password", self.user)
        self._run(
            "initdb", "-U", "bandwatch", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-locale", "-N"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self.user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self.options.items())
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        """Stop as in a crash: no checkpoint, and connections are dropped."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def url(self, database="postgres"):
        return f"postgresql://bandwatch:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
