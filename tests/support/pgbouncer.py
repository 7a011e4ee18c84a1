"""A real PgBouncer in transaction mode, before a throwaway PostgreSQL."""

import subprocess
from contextlib import contextmanager, suppress

import psycopg

from tests.support.environment import free_port, require_program, wait_until
from tests.support.postgres import PASSWORD

# Round robin hands each transaction another server session than the last, as a busy pool would.
_CONFIG = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = md5
auth_file = logins
pool_mode = transaction
server_round_robin = 1
"""


@contextmanager
def pgbouncer(postgres):
    """Yields the URL, through the pooler, of a new database."""
    port = free_port()
    (postgres.folder / "logins").write_text(f'"bandwatch" "{PASSWORD}"')
    (postgres.folder / "pgbouncer.ini").write_text(_CONFIG.format(server=postgres.port, port=port))
    url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    command = [require_program("pgbouncer"), "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=postgres.folder, user=postgres.user) as process:
        try:
            wait_until(answers, "PgBouncer")
            yield url
        finally:
            process.kill()
