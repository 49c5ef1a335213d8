"""Commands and situations that many tests of copies and rebuilds start from."""

import concurrent.futures
import math
import signal
import time
import traceback

from .proxy import faults
from .proxy.call import BATCH_WRITES, ITEM_WRITES
from .witness import order

AS_AWS = {"ADD_GSI_SERVICE": "aws"}
LIVE = ("apply", "orders", "--lsi", "by-time=created:N", "--yes", "--json")
OFFLINE = (*LIVE, "--offline")
REKEY = ("apply", "orders", "--key", "status:S,created:N", "--yes", "--json")
SYNC = ("sync", "orders", "--yes", "--json")
CUTOVER = ("cutover", "orders", "--yes", "--json")
SWITCH = (*CUTOVER, "--switch", "true")
REVERT = ("revert", "orders", "--yes", "--json")
GO_BACK = ("cutover", "orders_v2", "--yes", "--json")
ABORT = ("abort", "orders", "--yes", "--json")
STATUS = ("status", "orders", "--json")
REPAIR = ("verify", "orders", "orders_v2", "--repair", "--yes", "--json")
COPY = ("copy", "orders", "copy", "--json")
FENCING = {"PutResourcePolicy", "DeleteResourcePolicy"}


def edited(number, note="edited"):
    return order(number, note={"S": note})


def differences(report):
    found = report["verification"]
    return found["missing"], found["extra"], found["different"]


def statuses(report):
    return {each["name"]: each["status"] for each in report["settings"]}


def detail(report, name):
    return next(each["detail"] for each in report["settings"] if each["name"] == name)


def finding(report, code):
    (found,) = (each for each in report["findings"] if each["code"] == code)
    return found


def named_keys(report, code):
    return [item["key"] for item in finding(report, code)["items"]]


def fences(db, table):
    return [each for each in db.policy(table) if each.get("Sid", "").startswith("AddGsi")]


def changes_to_table(proxy, table):
    """The operations that tried to change the table itself, as against its items."""
    return {call.op for call in proxy.mutations(table)}.difference(ITEM_WRITES)


def open_tables(db):
    """Those of a rebuild that take the application's writes."""
    return [table for table in db.tables() if table.startswith("orders") and db.takes_writes(table)]


def rebuild_until_in_sync(world, items=40, command=LIVE, **table):
    world.db.create("orders", items, **table)
    assert world.tool.run(*command).json["state"] == "in_sync"


def cut_over(world, command=LIVE, **table):
    rebuild_until_in_sync(world, command=command, **table)
    world.tool.run(*SWITCH)


def start_and_hold(world, command, ops=BATCH_WRITES, nth=2, applied=False, **narrowing):
    """Starts the command and holds its calls of this kind from the nth on. Returns the run and the Hold."""
    hold = faults.Hold(applied)
    world.proxy.on(ops, hold, nth=nth, times=math.inf, **narrowing)
    run = world.tool.start(*command)
    hold.wait(run)
    return run, hold


def items_scanned(proxy):
    """Those of scans that fetch items, as against a probe of the table's size."""
    return sum(call.reply.json["Count"] for call in proxy.select("Scan") if "Select" not in call.json)


def stop_at_third_page(tool, proxy, command, when=lambda call: True):
    """Runs into a time limit while the third such page is held, then moves to a new machine."""
    hold = faults.Hold()
    proxy.on("Scan", hold, nth=3, times=math.inf, when=lambda call: "Select" not in call.json and when(call))
    tool.run(*command, "--time-limit", "8s", code=75)
    assert hold.calls
    proxy.clear()
    hold.discard()
    proxy.calls.clear()
    tool.new_machine()


def changes_policy(call):
    """A check of permissions asks for a revision that does not exist."""
    return call.json.get("ExpectedRevisionId") != "0"


def release_leases(world):
    """Removes the leases and notices of runs that were killed, which spares the next run 10 seconds."""
    for table in {"add-gsi-state", "jobs"}.intersection(world.db.tables()):
        for item in world.db.items(table):
            if item["add_gsi_id"]["S"].startswith("run#"):
                world.db.delete(table, {"add_gsi_id": item["add_gsi_id"]})
            if "holder" not in item:
                continue
            world.db.client.update_item(
                TableName=table,
                Key={"add_gsi_id": item["add_gsi_id"]},
                UpdateExpression="REMOVE holder, runner, held_until, yields, asked",
            )


def kill_held(world, run, hold):
    """kill -9, and the calls that were held are lost with it. So is its lease."""
    run.kill()
    world.proxy.clear()
    hold.discard()
    release_leases(world)


def terminate_held(run, hold):
    """SIGTERM, and the calls that were held go through. Returns the report."""
    run.signal(signal.SIGTERM)
    hold.release()
    return run.wait(143).json


def side_by_side(new_world, cases, check, width=6):
    """Calls check(world, case) for each case in a world of its own, several at a time, as they often wait."""

    def attempt(case):
        try:
            with new_world() as world:
                check(world, case)
        except Exception as error:
            return f"{case}: {error!r:.200}\n{traceback.format_exc(limit=4)}"
        return None

    assert cases
    new_world()  # pytest must start the shared emulator from the test's own thread
    with concurrent.futures.ThreadPoolExecutor(width) as pool:
        failures = list(filter(None, pool.map(attempt, cases)))
    names = [failure.splitlines()[0] for failure in failures]
    if failures:
        raise AssertionError(
            "\n".join([f"{len(failures)} of {len(cases)} failed:", *names, "", *failures[:3]])
        )


def expiring(number, seconds):
    return order(number, expires={"N": str(int(time.time()) + seconds)})
