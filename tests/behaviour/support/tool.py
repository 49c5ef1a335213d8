"""Runs the binary as a user would, on a machine that knows only dummy keys and a loopback endpoint."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

from .paths import BINARY
from .schemas import validate
from .waiting import PATIENCE_SECONDS

SANITIZER_EXIT = 99
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: ")
# A child would otherwise inherit the signals that are ignored or blocked here, as SIGHUP is under nohup.
WITH_DEFAULT_SIGNALS = (shutil.which("env"), "--default-signal")


class Run:
    """One process. `out` and `err` can be read at any time; wait() sets `code`, `json`, `log`, `seconds`."""

    def __init__(self, tool, command, env, input, popen):
        self.tool, self.command = tool, command
        self.home = tool.home
        self.code = self.json = self.log = self.seconds = None
        self.files = tool.new_folder("run")
        (self.files / "in").write_bytes(input.encode() if isinstance(input, str) else input)
        self.started = time.monotonic()
        with (
            (self.files / "in").open("rb") as stdin,
            (self.files / "out").open("wb") as stdout,
            (self.files / "err").open("wb") as stderr,
        ):
            defaults = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "cwd": self.home}
            self.process = subprocess.Popen(
                [*WITH_DEFAULT_SIGNALS, *command], env=env, start_new_session=True, **{**defaults, **popen}
            )
        self.captured = "stdout" not in popen

    @property
    def out(self):
        return (self.files / "out").read_bytes().decode(errors="backslashreplace")

    @property
    def err(self):
        return (self.files / "err").read_bytes().decode(errors="backslashreplace")

    @property
    def text(self):
        return self.out + self.err

    @property
    def running(self):
        return self.process.poll() is None

    def has_open(self, part_of_path):
        with contextlib.suppress(OSError):  # a descriptor closed meanwhile
            return any(
                part_of_path in str(fd.readlink()) for fd in Path(f"/proc/{self.process.pid}/fd").iterdir()
            )
        return False

    def __str__(self):
        return f"$ {shlex.join(self.command)}\n{self.out[-4000:]}\n{self.err[-6000:]}"

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        """kill -9, for the process and any children."""
        if self.running:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.check_sanitizers()

    def wait(self, code=0, timeout=PATIENCE_SECONDS):
        """`code` is the exit status expected, a tuple of them, or None for any."""
        try:
            self.code = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout} s\n{self}") from None
        self.seconds = time.monotonic() - self.started
        self.check_sanitizers()
        if code is not None and self.code not in (code if isinstance(code, tuple) else (code,)):
            raise AssertionError(f"exit {self.code}, not {code}\n{self}")
        if self.code >= 0 and self.command[0] == str(BINARY):
            self.check_documents()
        return self

    def check_sanitizers(self):
        if self.process.returncode == SANITIZER_EXIT or SANITIZER_REPORT.search(self.err):
            raise AssertionError(f"a sanitizer reported\n{self}")

    def option(self, name):
        return dict(itertools.pairwise(self.command)).get(name)

    def check_documents(self):
        if "--json" in self.command and self.captured and not {"--help", "--version"} & set(self.command):
            self.json = validate("report", json.loads(self.out))
        if self.option("--log") and (log := self.home / self.option("--log")).is_file():
            self.log = [validate("log", json.loads(line)) for line in log.read_bytes().splitlines()]
        saved = [*self.home.glob(".local/state/add-gsi/*.json"), self.home / (self.option("--state") or "")]
        for path in saved if self.code not in (1, 2) else ():  # state that it refused may be a test's damage
            with contextlib.suppress(OSError, ValueError):  # not a file, or not one that this run read
                validate("state", json.loads(path.read_bytes()))


class Tool:
    def __init__(self, endpoint, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.runs = []
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
        }
        self.new_machine()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for run in [run for run in self.runs if run.code is None]:
            run.kill()

    def new_folder(self, prefix):
        folder = self.folder / f"{prefix}-{next(self.numbers)}"
        folder.mkdir()
        return folder

    def new_machine(self):
        """Later runs get a fresh home, which is also their working directory."""
        self.home = self.new_folder("home")
        self.env.update(HOME=str(self.home), TMPDIR=str(self.new_folder("tmp")))

    def write(self, name, content):
        """Writes text or bytes to a file under the home, and returns its path."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *arguments, env=None, input=b"", program=BINARY, **popen):
        """Starts a Run. In `env`, None removes a variable. Other keywords go to subprocess.Popen."""
        merged = {
            name: str(value) for name, value in {**self.env, **(env or {})}.items() if value is not None
        }
        run = Run(self, [str(word) for word in (program, *arguments)], merged, input, popen)
        self.runs.append(run)
        return run

    def run(self, *arguments, code=0, timeout=PATIENCE_SECONDS, **options):
        return self.start(*arguments, **options).wait(code, timeout)
