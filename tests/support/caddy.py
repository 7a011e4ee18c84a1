"""Caddy on loopback, with the recipe of docs/deployment."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.environment import PROJECT, require_program, wait_until

LOGIN = ("ada", "reader-s3cret")
# Of that password, at bcrypt's least cost.
_HASH = "$2b$04$uR51oMSqh1TZDxGYljObZO06BKdUAPVIAJVcU25aAX/P752YJyQ2O"


@contextmanager
def caddy(port, pages_port, ui_port):
    recipe = (PROJECT / "docs/deployment/Caddyfile").read_text()
    for theirs, ours in {
        "ops.example.com": f"http://127.0.0.1:{port}",
        "127.0.0.1:3001\n": f"127.0.0.1:{pages_port}\n",
        "127.0.0.1:3000\n": f"127.0.0.1:{ui_port}\n",
        "PASSWORD_HASH": _HASH,
    }.items():
        assert theirs in recipe
        recipe = recipe.replace(theirs, ours)
    Path("Caddyfile").write_text("{\n\tadmin off\n\tdefault_bind 127.0.0.1\n}\n" + recipe)
    own_folders = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], os.getcwd())
    process = subprocess.Popen([require_program("caddy"), "run"], env=own_folders)
    try:
        wait_until(lambda: process.poll() is not None or _listens(port), "Caddy")
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
