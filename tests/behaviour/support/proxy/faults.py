"""Faults for Proxy.on. Each is a function (call, forward) -> Reply, and a test may write its own."""

import itertools
import random
import threading
import time

from ..waiting import PATIENCE_SECONDS
from .call import Hangup, Reply


def error(type_, message="injected by the test", status=400, **members):
    return lambda call, forward: Reply.error(type_, message, status, **members)


denied = error("AccessDeniedException", "the role is not authorized to perform this operation")
server_error = error("InternalServerError", status=500)
throttled = error("ThrottlingException", "Rate of requests exceeds the allowed throughput")
unknown_operation = error("UnknownOperationException")


def html(status=502):
    page = b"<html><head><title>Gateway</title></head><body><h1>Something went wrong</h1></body></html>"
    return lambda call, forward: Reply(status, page, {"content-type": "text/html"})


def answer(document):
    """Answers in the service's place."""
    return lambda call, forward: Reply.of(document)


def edit(change):
    """Lets change(document) alter a successful reply in place."""
    return lambda call, forward: forward(call).edited(change)


def describe_as(**members):
    """Overrides members of a table's description."""
    return lambda call, forward: forward(call).with_table(lambda table: table.update(members))


def drop_before(call, forward):
    """The request is lost."""
    raise Hangup


def drop_after(call, forward):
    """The request is applied, and its reply is lost."""
    forward(call)
    raise Hangup


def truncate(call, forward):
    reply = forward(call)
    headers = {**reply.headers, "content-length": str(len(reply.body))}
    return Reply(reply.status, iter([reply.body[: len(reply.body) // 2]]), headers)


def corrupt(call, forward):
    """Changes a digit or letter in the middle of the reply, so that only its CRC tells."""
    reply = forward(call)
    if not reply.ok or "x-amz-crc32" not in reply.headers:
        return reply
    body = bytearray(reply.body)
    body[next((at for at in range(len(body) // 2, len(body)) if chr(body[at]).isalnum()), 0)] ^= 1
    return Reply(reply.status, bytes(body), reply.headers)


def stale(call, forward):
    """A Scan that does not ask for a consistent read finds nothing yet."""
    reply = forward(call)
    return (
        reply
        if call.json.get("ConsistentRead")
        else reply.edited(lambda page: page.update(Items=[], Count=0))
    )


def endless(call, forward):
    return Reply(200, itertools.chain([b'{"Items":['], itertools.repeat(b" " * 65536)), {})


def before(callback):
    """Runs callback(call), then lets the call through."""

    def fault(call, forward):
        callback(call)
        return forward(call)

    return fault


def after(callback):
    """Applies the call, and runs callback(call) before the tool gets the reply."""

    def fault(call, forward):
        reply = forward(call)
        callback(call)
        return reply

    return fault


class Hold:
    """Holds calls until release() or discard(); with `applied`, it holds their replies instead."""

    def __init__(self, applied=False):
        self.applied, self.discarded = applied, False
        self.calls = []
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self, call, forward):
        reply = forward(call) if self.applied else None
        self.calls.append(call)
        self.reached.set()
        if not self.released.wait(PATIENCE_SECONDS) or self.discarded:
            raise Hangup
        return reply or forward(call)

    def wait(self, run=None):
        """Returns the first call held. Given the run that should make it, fails as soon as that ends."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.reached.wait(0.1):
            assert time.monotonic() < deadline and (not run or run.running), f"the call never came\n{run}"
        return self.calls[0]

    def release(self):
        self.released.set()

    def discard(self):
        self.discarded = True
        self.released.set()


PASSING = (server_error, throttled, html(503), drop_before, drop_after, truncate, corrupt)


def at_random(seed, chance=0.1, among=PASSING):
    """Gives each call one of the faults that a client must ride out, with this chance."""
    generator = random.Random(seed)

    def fault(call, forward):
        return generator.choice(among)(call, forward) if generator.random() < chance else forward(call)

    return fault
