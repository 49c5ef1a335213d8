"""The benchmark's trials and tables. tests/bench/run sets it up, starts it, and describes its options."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import chart
import live
from trial import Rig, Target, TrialFailed, World

PEERS = Path(__file__).parent / "peers"
PARTS = ["skim", "copy", "derive", "work", "compare", "limits", "live"]
UNLIMITED = ["--max-rcu", "unlimited", "--max-wcu", "unlimited"]

# Items that take add-gsi a second or two. shapes.c makes them.
SHAPES = {
    "small": 1_200_000,
    "typical": 400_000,
    "large": 10_000,
    "wide": 80_000,
    "deep": 500_000,
    "sets": 100_000,
    "long-keys": 300_000,
    "escapes": 200_000,
    "unicode": 200_000,
    "numbers": 120_000,
    "one-key": 400_000,
}

# A slower copier starts with a share of the items, and gets more if its start-up would be much of its time.
SHORTEST_CPU_S = 1.5
SHARES = {"Go SDK": 1 / 10, "JavaScript SDK": 1 / 10, "boto3": 1 / 50}


def arrived(seen, _output):
    return seen["arrived"]


def updated(seen, _output):
    return seen["updated"]


def verified(seen, output):
    return min(seen["arrived"], json.loads(output)["verification"]["target_items"])


def compared(seen, output):
    found = json.loads(output)["verification"]
    return found["source_items"] if found["missing"] == found["source_items"] - seen["arrived"] else -1


def checked(_seen, output):
    return json.loads(output)["checks"]["items"]


def print_head(title, *columns):
    """The first two columns hold text."""
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---|---|" + "--:|" * (len(columns) - 2))


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


COSTS = [
    "Items",
    "Items per CPU second",
    "Items a second",
    "Wall s",
    "Peak MB",
    "Own CPU s",
    "Server CPU s",
    "Connections",
]


def costs(result):
    counts = (result.items, result.per_cpu_s, result.per_s)
    effort = (f"{result.cpu_s:.2f}", f"{result.server['cpu_s']:.2f}", str(result.server["connections"]))
    return [*(f"{count:,.0f}" for count in counts), f"{result.wall_s:.2f}", f"{result.peak_mb:.0f}", *effort]


class Bench:
    def __init__(self, options, rig):
        self.options = options
        self.rig = rig
        self.build = options.build

    def measure(self, world, command, proof=arrived):
        try:
            results = [self.rig.run(world, command, proof) for _ in range(self.options.repeat)]
        except TrialFailed as failure:
            sys.exit(f"{' '.join(map(str, command))}\non {world}: {failure}")
        return sorted(results, key=lambda result: result.cpu_s)[len(results) // 2]

    def measure_share(self, world, command, share, proof):
        items = round(world.items * share)
        while True:
            result = self.measure(replace(world, items=items), command, proof)
            if items == world.items or result.cpu_s >= SHORTEST_CPU_S:
                return result
            items = min(round(result.per_cpu_s * SHORTEST_CPU_S * 1.75), world.items)

    def tool(self, *words):
        return [self.build / "product/add-gsi", *words, "--json"]

    def copiers(self, segments, writers):
        """add-gsi gets no such tuning. The peers replace what they meet, as --overwrite does."""
        copy = ["copy", "source", "target", "--verify", "none", *UNLIMITED]
        return {
            "add-gsi --overwrite": self.tool(*copy, "--overwrite"),
            "add-gsi": self.tool(*copy),
            "Go SDK": [self.build / "copy-go", str(segments), str(writers)],
            "JavaScript SDK": ["node", PEERS / "copy.cjs", str(segments), str(writers)],
            "boto3": [sys.executable, PEERS / "copy_boto3.py", str(segments)],
        }

    def deriver(self, *pace):
        return self.tool("apply", "source", "--derive", "byKey=KEY#{pk}", "--yes", *pace)

    def worlds(self):
        for shape in self.options.shapes:
            for scale in self.options.scale:
                yield shape if scale == 1 else f"{shape}, {scale}x", World(shape, SHAPES[shape] * scale)

    def skim(self):
        print("\n### The item parser alone\n", flush=True)
        subprocess.run([self.build / "skim"], check=True)

    def race(self, title, programs, proof):
        """Returns each shape's items per CPU second, by program."""
        print_head(title, "Shape", "Program", *COSTS, "The first's lead by CPU", "by clock")
        panels = {}
        for label, world in self.worlds():
            results = {}
            for name, command in programs.items():
                result = results[name] = self.measure_share(world, command, SHARES.get(name, 1), proof)
                first = next(iter(results.values()))
                leads = [first.per_cpu_s / result.per_cpu_s, first.per_s / result.per_s]
                print_row(label, name, *costs(result), *(f"{lead:.2f}x" for lead in leads))
            panels[label] = {name: result.per_cpu_s for name, result in results.items()}
        return panels

    def derive(self):
        peer = [*self.copiers(segments=4, writers=16)["Go SDK"], "derive"]
        self.race("A derive in place", {"add-gsi": self.deriver(*UNLIMITED), "Go SDK": peer}, updated)

    def copy(self):
        panels = self.race("A bare copy", self.copiers(segments=4, writers=16), arrived)
        path = self.options.chart or self.build / "copy.svg"
        path.write_text(chart.draw("Items copied per CPU second, over TLS on loopback", panels))
        print(f"The chart is in {path}", file=sys.stderr)

    def work(self):
        read_freely = UNLIMITED[:2]
        copy = ["copy", "source", "target", *UNLIMITED]
        plan = ["plan", "source", "--gsi", "by-customer=customer:S", "--check-items", "all", *read_freely]
        tasks = [
            ("copy and verify", False, self.tool(*copy), verified),
            ("verify", True, self.tool("verify", "source", "target", *read_freely), verified),
            ("plan --check-items all", False, self.tool(*plan), checked),
            (
                "bare copy through the library",
                False,
                [self.build / "product/examples/embed", *copy, "--verify", "none"],
                arrived,
            ),
        ]
        print_head("Other work by add-gsi", "Shape", "Work", *COSTS)
        for label, world in self.worlds():
            for name, copied, command, proof in tasks:
                print_row(
                    label, name, *costs(self.measure(replace(world, target=Target(copied)), command, proof))
                )

    def compare(self):
        verify = self.tool("verify", "source", "target", *UNLIMITED[:2])
        rekey = [
            "--key",
            "sk:N,pk:S",
            "--target",
            "target",
            "--offline",
            "--no-fence",
            "--state",
            "state.json",
        ]
        tasks = [
            ("verify equal tables", Target.COPIED, verify),
            ("verify, 200,000 missing", Target.STALE, verify),
            (
                "copy and verify under a new key",
                Target.NEW_KEY,
                self.tool("apply", "source", *rekey, "--yes", *UNLIMITED),
            ),
        ]
        print_head("Comparisons", "Shape", "Work", *COSTS, "Source's read units")
        for scale in self.options.scale:
            for name, target, command in tasks:
                result = self.measure(World("small", 400_000 * scale, target), command, compared)
                print_row("small", name, *costs(result), f"{result.server['read_units']:,.0f}")

    def live(self):
        print_head("A live rebuild of typical items, 8 ms away", "Shards", "Work", *live.COLUMNS)
        for scale in self.options.scale:
            try:
                for row in live.rows(self.rig, self.tool, scale):
                    print_row(*row)
            except TrialFailed as failure:
                sys.exit(f"a live rebuild: {failure}")

    def limited(self, label, name, world, command, limit, proof=arrived):
        result = self.measure(world, command, proof)
        seen = result.server
        used = f"{seen['units'] / seen['writing_s'] / limit:.0%}" if limit else ""
        refused = f"{seen['refused'] / (seen['refused'] + seen['accepted']):.1%}"
        print_row(label, name, *costs(result), used, refused)

    def limits(self):
        print_head(
            "Against the service's limits", "Limit", "Program", *COSTS, "Of the limit", "Writes refused"
        )
        for scale in self.options.scale:
            far = World("typical", 120_000 * scale, latency_ms=70)
            copiers = self.copiers(segments=32, writers=128)
            for name in ("add-gsi --overwrite", "add-gsi", "Go SDK"):
                self.limited("70 ms round trips", name, far, copiers[name], None)

            table = World("small", 160_000 * scale, latency_ms=8, table_units=20_000, partition_units=1000)
            copiers = self.copiers(segments=64, writers=64)
            for name in ("add-gsi --overwrite", "add-gsi", "Go SDK"):
                self.limited("20,000-unit table, 8 ms", name, table, copiers[name], table.table_units)

            derive = self.deriver("--max-wcu", "20000", *UNLIMITED[:2])
            world = World("small", 160_000 * scale, latency_ms=8)
            self.limited("20,000-unit budget, 8 ms", "add-gsi --derive", world, derive, 20_000, updated)


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def print_setting(build):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    go_sdk = output_of("dpkg-query", "-W", "-f", "${Version}", "golang-github-aws-aws-sdk-go-v2-dev")
    node_sdk = json.loads((build / "node_modules/@aws-sdk/client-dynamodb/package.json").read_text())[
        "version"
    ]
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores.")
    print(f"{output_of(build / 'product/add-gsi', '--version').splitlines()[0]};")
    print(f"AWS SDK for Go v2 {go_sdk} on {output_of('go', 'env', 'GOVERSION')};")
    print(f"AWS SDK for JavaScript {node_sdk} on Node.js {output_of('node', '--version')};")
    print(f"boto3 {version('boto3')} on Python {platform.python_version()}.")


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run")
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--scale", nargs="+", type=positive, default=[1])
    parser.add_argument("--repeat", type=positive, default=1)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")

    print_setting(options.build)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Rig(options.build, Path(scratch)))
        for part in options.parts or PARTS:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
