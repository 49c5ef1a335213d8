"""Serves moto, behind the proxy's models, and dynalite: for the demo, and for trying things by hand.

    serve.py [SECONDS]    how long a change of resource policy takes to be enforced (default: 0)

Prints the two URLs on one line, and runs until standard input ends.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from support import emulators, faults
from support.proxy import Proxy

with (
    contextlib.suppress(KeyboardInterrupt),
    tempfile.TemporaryDirectory() as folder,
    emulators.moto(Path(folder)) as moto,
    emulators.dynalite(Path(folder)) as dynalite,
    Proxy("moto", moto) as proxy,
):
    proxy.indexes.allocate_seconds, proxy.indexes.backfill_seconds = 1, 2
    proxy.streams.records_per_shard = 50
    proxy.policies.enforce(lag=float(sys.argv[1]) if sys.argv[1:] else 0)
    # moto has neither call, so every plan would list both settings as unreadable.
    proxy.on("DescribeKinesisStreamingDestination", faults.answer({"KinesisDataStreamDestinations": []}))
    proxy.on("DescribeContributorInsights", faults.answer({"ContributorInsightsStatus": "DISABLED"}))
    print(proxy.url, dynalite, flush=True)
    sys.stdin.read()
