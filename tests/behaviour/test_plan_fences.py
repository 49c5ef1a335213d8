"""What a plan says of the fences and of the pause, and that a saved plan keeps what was chosen."""

import json

import pytest
from support import faults, index
from support.scenes import start_and_hold, terminate_held

LSI = ("orders", "--lsi", "by-time=created:N")
AS_AWS = {"ADD_GSI_SERVICE": "aws"}


def plan(tool, *options, **run):
    return tool.run("plan", *LSI, *options, "--json", **run).json


def findings(report):
    return {each["code"]: each for each in report["findings"]}


def steps(report):
    return {each["action"]: each["description"] for each in report["steps"]}


@pytest.fixture(autouse=True)
def orders(db, proxy):
    proxy.policies.enforce()
    db.create("orders", 5)


def test_on_aws_it_shows_the_fences_their_lead_and_each_way_to_cut_over(tool):
    report = plan(tool, env=AS_AWS)
    assert (report["fenced"], report["fence_lead_seconds"]) == (True, 300)
    assert "wait" not in steps(report)["fence_target"] and "watch_target" not in steps(report)
    assert "--at" in findings(report)["fence_lead"]["message"]
    assert not {"fence_untried", "short_lead", "no_fence"} & set(findings(report))
    assert report["estimate"]["stopped_pause_seconds"] == report["estimate"]["writer_pause_seconds"] + 303

    text = " ".join(tool.run("plan", *LSI, env=AS_AWS).out.split())
    for expected in (
        "with a lead of 5m",
        "with --switch or --at",
        "if they stop before a plain cutover",
        "a guess",
    ):
        assert expected in text
    assert findings(plan(tool, "--fence-lead", "1m", env=AS_AWS))["short_lead"]["severity"] == "warning"


def test_without_fences_the_target_is_watched_and_writers_stop(tool):
    report = plan(tool, "--no-fence", env=AS_AWS)
    assert report["fenced"] is False and "no_fence" in findings(report)
    assert "watch_target" in steps(report) and "fence_target" not in steps(report)
    assert "must stop" in tool.run("plan", *LSI, "--no-fence").out


def test_an_offline_rebuild_into_a_table_that_exists_waits_twice(db, tool):
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    report = plan(tool, "--offline", env=AS_AWS)
    assert all("wait 5 minutes" in steps(report)[each] for each in ("fence_target", "fence_source"))
    assert list(steps(report))[-3:] == ["fence_source", "verify", "cutover"]
    assert report["estimate"]["writer_pause_seconds"] >= 600


def test_an_emulator_may_enforce_no_fence(tool, dynalite):
    assert "fence_untried" in findings(plan(tool))
    dynalite.db.create("orders", 5)
    report = plan(dynalite.tool)
    assert report["fenced"] is False and "cannot be read" in findings(report)["no_fence"]["message"]


@pytest.mark.parametrize("enforced", [True, False])
def test_the_result_of_apply_says_what_it_found_out(tool, proxy, enforced):
    proxy.policies.enforced = enforced
    report = tool.run("apply", *LSI, "--yes", "--json").json
    assert report["fenced"] == enforced == ("fence_lead_seconds" in report)
    assert "fence_untried" not in findings(report)


def test_on_aws_a_policy_that_cannot_be_read_refuses_the_plan_as_it_does_apply(tool, proxy):
    proxy.on("GetResourcePolicy", faults.denied)
    planned = plan(tool, env=AS_AWS, code=4)
    assert findings(planned)["policy_unreadable"]["message"] == planned["error"]["message"]
    assert "--no-fence" in planned["error"]["message"] and planned["steps"]
    assert tool.run("apply", *LSI, "--yes", "--json", env=AS_AWS, code=4).json["error"] == planned["error"]
    assert not proxy.mutations()
    plan(tool, "--no-fence", env=AS_AWS)


def test_a_rebuild_under_way_is_planned_by_its_own_fences_and_stream(aws, tool):
    terminate_held(*start_and_hold(aws, ("apply", *LSI, "--fence-lead", "2s", "--yes", "--json"), nth=1))
    report = plan(tool)
    assert (report["fence_lead_seconds"], report["estimate"]["cutover"]) == (2, "stream")


@pytest.mark.parametrize(("option", "lead_ms"), [(("--no-fence",), None), (("--fence-lead", "1.5s"), 1500)])
def test_a_saved_plan_keeps_the_choice(aws, db, tool, option, lead_ms):
    assert plan(tool, *option, "--out", "plan.json")["next"] == "add-gsi apply orders --plan plan.json"
    assert "Plan again" in tool.run("apply", "--plan", "plan.json", *option, code=2).err
    tool.run("apply", "--plan", "plan.json", "--yes")
    rebuild = next(each for each in reversed(aws.saved_envelopes()) if "rebuild#orders" in each["records"])
    assert rebuild["records"]["rebuild#orders"].get("fences", {}).get("lead_ms") == lead_ms
    assert bool(db.policy("orders_v2")) == bool(lead_ms)


@pytest.mark.parametrize("lead_ms", [-1, 1e30])
def test_a_saved_lead_that_no_option_could_give(tool, lead_ms):
    saved = plan(tool)
    saved["basis"]["fence_lead_ms"] = lead_ms
    tool.run("apply", "--plan", tool.write("plan.json", json.dumps(saved)), "--yes", code=2)
