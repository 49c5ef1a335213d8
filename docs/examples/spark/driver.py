"""Runs an add-gsi copy, rebuild, derive or verify as one Spark task a shard, and then finishes it.

    spark-submit driver.py --shards 16 -- copy orders archive --region us-east-1
    spark-submit driver.py --shards 16 --follow -- verify orders orders_v2 --region us-east-1

Every node needs the binary. The output ends with add-gsi's JSON report, and the exit status is add-gsi's.
Submitting the same job again continues it.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from pyspark import SparkConf, SparkContext

BUSY_PAUSE_SECONDS = 5
PR_SET_PDEATHSIG = 1
EXIT_TIME_LIMIT = 75
# Done, bad usage, bad data, refused, out of time: another attempt would end the same way.
SETTLED = (0, 2, 3, 4, EXIT_TIME_LIMIT)


class Outcome(NamedTuple):
    status: int
    report: str
    code: str
    message: str


def stop_with_parent() -> None:
    """When Spark kills a task, its add-gsi saves a checkpoint and frees the lease for the next attempt."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def run_once(command: list[str]) -> Outcome:
    process = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=stop_with_parent,
        check=False,
    )
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    try:
        error = json.loads(process.stdout).get("error", {})
    except json.JSONDecodeError:
        error = {"message": f"add-gsi ended with status {status} and no report"}
    return Outcome(status, process.stdout, error.get("code", ""), error.get("message", ""))


def run(command: list[str]) -> Outcome:
    """Waits out a twin, such as a speculative task or one on a node that Spark has given up on."""
    while (outcome := run_once(command)).code == "busy":
        time.sleep(BUSY_PAUSE_SECONDS)
    return outcome


class Job(NamedTuple):
    binary: str
    state: str
    shards: int
    follow: bool
    words: list[str]

    def command(self, *options: str) -> list[str]:
        return [self.binary, "--json", f"--state={self.state}", *options, *self.words]

    def sync_command(self, *options: str) -> list[str]:
        _, source, _, *common = self.words
        return self._replace(words=["sync", source, "--yes", *common]).command(*options)

    @contextlib.contextmanager
    def follower(self) -> Iterator[None]:
        """Keeps a live rebuild's target current while it is compared."""
        if not self.follow:
            yield
            return
        with subprocess.Popen(
            self.sync_command("--follow"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            preexec_fn=stop_with_parent,
        ) as process:
            try:
                yield
            finally:
                process.terminate()

    def prepare(self) -> Outcome:
        """Fails early, and only once, on what every shard would fail on."""
        if self.words[0] == "apply":
            return run(self.command("--dry-run"))
        if self.follow:
            return run(self.sync_command())
        # Otherwise try the first seconds of a shard. Its task continues from there.
        trial = run(self.command(f"--shard=0/{self.shards}", "--time-limit=3s"))
        return trial._replace(status=0) if trial.status == EXIT_TIME_LIMIT else trial

    def run_shard(self, index: int) -> Outcome:
        outcome = run(self.command(f"--shard={index}/{self.shards}"))
        if outcome.status not in SETTLED:
            raise RuntimeError(f"shard {index}: {outcome.message}")  # Spark tries the task again
        return outcome

    def run_shards(self) -> Outcome:
        """The outcome of the first shard that failed, if any did."""
        with SparkContext(conf=SparkConf().setIfMissing("spark.app.name", "add-gsi")) as spark:
            outcomes: list[Outcome] = (
                spark.parallelize(range(self.shards), self.shards).map(self.run_shard).collect()
            )
        failures = [(index, outcome) for index, outcome in enumerate(outcomes) if outcome.status]
        for index, failure in failures:
            print(f"shard {index}: {failure.message}", file=sys.stderr)
        return failures[0][1] if failures else outcomes[0]

    def finish(self) -> Outcome:
        """Without --shard, the command requires every shard and does the rest."""
        return run(self.command())


def parse_job() -> Job:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shards", type=int, required=True, help="as many as can run at once")
    parser.add_argument("--binary", default="add-gsi", help="its path on every node")
    parser.add_argument("--state", default="dynamodb:add-gsi-state", metavar="dynamodb:TABLE")
    parser.add_argument("--follow", action="store_true", help="to verify a live rebuild: run sync beside it")
    parser.add_argument("words", nargs="+", help="after --: copy, apply or verify, with its arguments")
    job = Job(**vars(parser.parse_args()))
    if job.shards < 1 or job.words[0] not in ("apply", "copy", "verify"):
        parser.error("give --shards 1 or more, and after -- a command that starts with copy, apply or verify")
    tables = [word for word in job.words[1:3] if not word.startswith("-")]
    if job.follow and (job.words[0] != "verify" or len(tables) < 2):
        parser.error("--follow needs a command that starts with verify SOURCE TARGET")
    return job


def main() -> int:
    job = parse_job()
    outcome = job.prepare()
    if not outcome.status:
        with job.follower():
            outcome = job.run_shards()
            if not outcome.status:
                outcome = job.finish()
    print(outcome.report, end="")
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
