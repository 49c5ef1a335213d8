"""A live rebuild from apply to cutover, against one server 8 ms away. live.h describes its stream."""

import json
import ssl
import threading
import urllib.request

from trial import TrialFailed, World, require_all

COLUMNS = ["Figure", "Wall s", "Own CPU s", "Peak MB", "Keys read", "Stream calls"]
SHARDS = 500
CHANGES = 100_000
BUSY = 3000  # changes a second
WARM_S, FOLLOW_S = 20, 10
STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}


class Rebuild:
    def __init__(self, server, tool, shards):
        self.server = server
        self.tool = tool
        self.set(Shards=shards)

    def call(self, target, **request):
        environment = self.server.environment
        tls = ssl.create_default_context(cafile=environment["AWS_CA_BUNDLE"])
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )
        body = json.dumps(request).encode()
        return json.load(
            opener.open(
                urllib.request.Request(environment["AWS_ENDPOINT_URL"], body, {"X-Amz-Target": target})
            )
        )

    def set(self, **settings):
        """Returns the server's counts since the last call."""
        return self.call("Bench.Set", **settings)

    def run(self, *words, code=0):
        """Returns the server's counts, with the run's usage."""
        command = self.tool(
            *words,
            "--state",
            self.server.home / "state.json",
            "--max-rcu",
            "unlimited",
            "--max-wcu",
            "unlimited",
        )
        _, (cpu_s, wall_s, peak_mb) = self.server.time(command, code)
        seen = self.set()
        if seen["lacking"] and not code:
            raise TrialFailed(f"{words[0]} left {seen['lacking']} items behind")
        return {**seen, "cpu_s": cpu_s, "wall_s": wall_s, "peak_mb": peak_mb}

    def apply(self):
        return self.run(
            "apply", "source", "--lsi", "by-rank=rank:N", "--target", "target", "--allow-empty-index", "--yes"
        )

    def follow(self, per_s):
        """The counts are those of the last seconds, once it has found its pace."""
        self.set(PerSecond=per_s)
        steady = {}
        timers = [
            threading.Timer(WARM_S, lambda: self.set(PerSecond=per_s)),
            threading.Timer(WARM_S + FOLLOW_S, lambda: steady.update(self.set())),
        ]
        for timer in timers:
            timer.start()
        limit = f"{WARM_S + FOLLOW_S + 6}s"
        whole = self.run("sync", "source", "--follow", "--time-limit", limit, code=75)
        for timer in timers:
            timer.join()
        return {**whole, **steady}

    def cutover(self, **settings):
        self.set(**settings)
        return self.run("cutover", "source", "--yes", "--switch", "true", "--close-stream")


def from_apply_to_cutover(rebuild, shards, changes):
    yield "apply", "", rebuild.apply()

    rebuild.set(Changes=changes)
    seen = rebuild.run("sync", "source")
    rates = f"{changes / seen['wall_s']:,.0f} a second, {changes / seen['cpu_s']:,.0f} a CPU second"
    yield f"sync of {changes:,} changes", rates, seen

    seen = rebuild.follow(BUSY)
    yield f"following {BUSY:,} a second", f"{seen['mean_lacking'] / BUSY:.1f} s behind on average", seen

    seen = rebuild.follow(0)
    yield (
        "following, idle",
        f"{seen['record_calls'] / FOLLOW_S / shards:.2f} GetRecords a shard a second",
        seen,
    )

    seen = rebuild.cutover(PerSecond=500)
    yield "cutover under 500 a second", f"a pause of {seen['pause_s']:.1f} s", seen


def with_a_past(rebuild, _shards, changes):
    rebuild.call("DynamoDB_20120810.UpdateTable", TableName="source", StreamSpecification=STREAM)
    rebuild.set(Changes=changes)
    yield f"apply, with {changes:,} old records", "", rebuild.apply()

    seen = rebuild.cutover(ClockOffset=4 * 3600)
    yield "cutover after four idle hours", f"a pause of {seen['pause_s']:.1f} s", seen


def rows(rig, tool, scale):
    shards, changes = SHARDS * scale, CHANGES * scale
    world = World("typical", changes, latency_ms=8)
    for story in (from_apply_to_cutover, with_a_past):
        with rig.serve(world) as server:
            for work, figure, seen in story(Rebuild(server, tool, shards), shards, changes):
                usage = (f"{seen['wall_s']:.1f}", f"{seen['cpu_s']:.1f}", f"{seen['peak_mb']:.0f}")
                yield (
                    f"{shards:,}",
                    work,
                    figure,
                    *usage,
                    f"{seen['keys_read']:,}",
                    f"{seen['stream_calls']:,}",
                )
        require_all(world, server.seen, server.seen["arrived"])
