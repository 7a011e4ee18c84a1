"""A throwaway MariaDB server, from the system's binaries."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pymysql

from tests.support.environment import free_port, require_program, wait_until

PASSWORD = "maria-s3cret-word"


class MariaDB:
    """Use as a context manager. `offset` is the server's own time zone, such as "+09:00"."""

    def __init__(self, offset):
        self.server, self.installer = require_program("mariadbd"), require_program("mariadb-install-db")
        self.port = free_port()
        self.offset = offset

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bandwatch-maria-"))
        options = ["--no-defaults", f"--datadir={self.folder / 'data'}", "--innodb-log-file-size=4M"]
        options += ["--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
        # MariaDB runs as root only when told to.
        options += ["--user=root"] if os.geteuid() == 0 else []
        done = subprocess.run([self.installer, *options, "--skip-test-db"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        (self.folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO bandwatch@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        )
        options += [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder / 'socket'}"]
        options += [f"--init-file={self.folder / 'init.sql'}", f"--log-error={self.folder / 'log'}"]
        options += [
            f"--default-time-zone={self.offset}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
        ]
        self.process = subprocess.Popen([self.server, *options], stderr=subprocess.DEVNULL)
        try:
            wait_until(self._answers, "MariaDB to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def _connect(self):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="bandwatch", password=PASSWORD)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self._connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self._connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
        return f"mariadb://bandwatch:{PASSWORD}@127.0.0.1:{self.port}/{name}"
