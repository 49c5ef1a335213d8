"""Starts moto and dynalite on 127.0.0.1. Each is a context manager that gives the emulator's URL."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from .paths import find_program
from .waiting import wait_until

# dynalite's command line takes port 0 to mean its default port, so it is started as a library.
DYNALITE = """
const server = require(process.argv[1])({createTableMs: 50, updateTableMs: 50, deleteTableMs: 50});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port} is ready`));
"""


def forget_own_identity():
    """Keeps the developer's own identity and proxies away from boto3 and from every child process."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "MOTO_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull, AWS_EC2_METADATA_DISABLED="true"
    )


@contextlib.contextmanager
def serve(command, log, env):
    """Runs a server that picks a free port and prints its URL."""
    env = {**os.environ, "HOME": str(log.parent), **env}
    with log.open("w") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)

    def announced():
        assert server.poll() is None, f"{command[0]} ended:\n{log.read_text()}"
        return re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text())

    try:
        yield wait_until(announced, f"{command[0]} to start")[1]
    finally:
        server.kill()
        server.wait()


def moto(folder, **env):
    return serve([find_program("moto_server"), "-H", "127.0.0.1", "-p", "0"], folder / "moto.log", env)


def dynalite(folder, **env):
    package = Path(find_program("dynalite")).resolve().parent
    return serve([find_program("node"), "-e", DYNALITE, package], folder / "dynalite.log", env)
