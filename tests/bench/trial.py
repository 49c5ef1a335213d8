"""One program against one fresh server, timed and checked."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path


class TrialFailed(Exception):
    pass


class Target(IntEnum):
    """As in tables.h."""

    EMPTY = 0
    COPIED = 1
    STALE = 2
    NEW_KEY = 3


@dataclass(frozen=True)
class World:
    """What the server holds, and how it behaves."""

    shape: str
    items: int
    target: Target = Target.EMPTY
    latency_ms: int = 0
    table_units: int = 0
    partition_units: int = 0


@dataclass(frozen=True)
class Result:
    items: int
    cpu_s: float
    wall_s: float
    peak_mb: float
    server: dict  # what server.c prints at its end

    @property
    def per_cpu_s(self):
        return self.items / self.cpu_s

    @property
    def per_s(self):
        return self.items / self.wall_s


@dataclass
class Server:
    environment: dict
    home: Path
    seen: dict | None = None  # once it has ended

    def time(self, command, code=0):
        """Returns the output, and the CPU seconds, wall seconds and peak megabytes."""
        # GNU time, because a child of Python would start with Python's memory as its peak.
        timed = ["time", "-q", "-f", "%U %S %e %M", "-o", self.home / "usage", *command]
        done = subprocess.run(
            timed,
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode != code:
            raise TrialFailed(f"exit {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        user_s, system_s, wall_s, peak_kb = map(float, (self.home / "usage").read_text().split())
        return done.stdout, (user_s + system_s, wall_s, peak_kb / 1024)


class Rig:
    def __init__(self, build, scratch):
        self.build = build
        self.scratch = scratch
        self.certificate = scratch / "certificate.pem"
        self.key = scratch / "key.pem"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=bench"
        files = ["-out", self.certificate, "-keyout", self.key]
        command = ["openssl", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files]
        subprocess.run(command, check=True, capture_output=True)

    def environment(self, port, home):
        """Nothing of the user's own, so that no program can find real credentials or another endpoint."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "AWS_ENDPOINT_URL": f"https://127.0.0.1:{port}",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "bench",
            "AWS_SECRET_ACCESS_KEY": "bench",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CA_BUNDLE": str(self.certificate),
            "NODE_EXTRA_CA_CERTS": str(self.certificate),
            "NODE_PATH": str(self.build / "node_modules"),
        }

    @contextmanager
    def serve(self, world):
        numbers = [world.items, int(world.target), world.latency_ms, world.table_units, world.partition_units]
        serve = [self.build / "server", self.certificate, self.key, world.shape, *map(str, numbers)]
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            port = process.stdout.readline().strip()
            if not port:
                raise TrialFailed("the server did not start")
            server = Server(self.environment(port, home), home)
            yield server
            server.seen = json.loads(process.communicate()[0])

    def run(self, world, command, proof):
        """`proof` tells from the server's counts and the program's output how many items were done."""
        with self.serve(world) as server:
            output, usage = server.time(command, 3 if world.target == Target.STALE else 0)
        require_all(world, server.seen, proof(server.seen, output))
        return Result(world.items, *usage, server.seen)


def require_all(world, seen, proven):
    if seen["damaged"] or proven != world.items:
        raise TrialFailed(f"{proven} of {world.items} items were dealt with, and {seen['damaged']} damaged")
