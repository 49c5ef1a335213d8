"""Fixtures for the behaviour tests, which run the real binary ($ADD_GSI) against emulators on 127.0.0.1.

    from support import faults, order, wait_until

    def test_a_lost_reply(db, tool, proxy):
        db.create("orders", items=100)
        proxy.on("CreateTable", faults.drop_after, nth=1)
        run = tool.run("apply", "orders", "--lsi", "by-time=created:N", "--offline", "--yes", "--json")
        assert run.json["state"] == "done"
        db.assert_same("orders", "orders_v2")

A world is an empty account, the proxy in front of it, and a machine to run the tool on:

    db      boto3 as the witness (support/witness.py). Its calls meet no fault and are not recorded.
    tool    run(*args, code=0), start(*args), new_machine(), home, env (support/tool.py). A sanitizer
            report fails the test, as does output, a log or saved state that breaks its schema.
    proxy   url, calls, count(op), mutations(), on(op, fault, nth=, times=, table=, when=) and clear().
            The faults are in support/proxy/faults.py. What the emulators lack is modelled by
            proxy.capacity (units, throttling, unprocessed items, short pages), proxy.indexes (the life
            cycle of a GSI), proxy.streams (shards, expiry, trimming), proxy.transfers (export, import, the
            quota) and proxy.policies (resource policies,
            which stop writes, db's too, only after enforce()). So is PartiQL's batch INSERT. proxy.clock is
            the service's time, which a test can advance.

`db`, `tool` and `proxy` belong to `aws`, a world on moto; `fenced` is that world with policies enforced.
`dynalite` is a world on dynalite, `new_world` makes more, and `offline` is a tool with no service behind it.

Keep tables to a few hundred items: moto sorts the whole table for each page. To act in the middle of a run,
hold one of its requests (faults.Hold) instead of sleeping, and shorten pages with proxy.capacity.page_items.
"""

import contextlib
import socket
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import emulators  # noqa: E402
from support.tool import Tool  # noqa: E402
from support.world import World  # noqa: E402


def pytest_configure():
    emulators.forget_own_identity()


@pytest.fixture(scope="session")
def shared_moto(tmp_path_factory):
    with emulators.moto(tmp_path_factory.mktemp("moto")) as url:
        yield url


@pytest.fixture
def new_world(request, tmp_path_factory):
    """new_world(kind="moto", **env) makes a World, which ends with the test.

    moto           an account of its own on a shared moto, with every model
    dynalite       a dynalite of its own, with proxy.capacity and the batch INSERT only
    bare-moto      a moto of its own, started with `env`; requests and replies pass unchanged but for faults
    bare-dynalite  the same for dynalite
    """
    parent = tmp_path_factory.mktemp("worlds")
    with contextlib.ExitStack() as stack:

        def make(kind="moto", **env):
            folder = Path(tempfile.mkdtemp(dir=parent))
            if kind == "moto":
                url = request.getfixturevalue("shared_moto")
            else:
                start = {"moto": emulators.moto, "dynalite": emulators.dynalite}[kind.removeprefix("bare-")]
                url = stack.enter_context(start(folder, **env))
            return stack.enter_context(World(kind, url, folder))

        yield make


@pytest.fixture
def aws(new_world):
    return new_world()


@pytest.fixture
def fenced(aws):
    """`aws`, enforcing resource policies. Elsewhere a rebuild finds its fence useless and does without."""
    aws.proxy.policies.enforce()
    return aws


@pytest.fixture
def dynalite(new_world):
    return new_world("dynalite")


@pytest.fixture
def db(aws):
    return aws.db


@pytest.fixture
def tool(aws):
    return aws.tool


@pytest.fixture
def proxy(aws):
    return aws.proxy


@pytest.fixture
def offline(tmp_path_factory):
    """A tool whose endpoint refuses connections: the port is ours, and nothing listens on it."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        with Tool(f"http://127.0.0.1:{port.getsockname()[1]}", tmp_path_factory.mktemp("offline")) as tool:
            yield tool
