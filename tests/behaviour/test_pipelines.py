"""Saved plans, suggested commands, Markdown, and the pipeline steps in docs/examples."""

import json
import os

import pytest
import yaml
from support import BINARY, ROOT

GSI = ("--gsi", "by-customer=customer:S")
TEMPLATE = """
Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: orders
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: N}
        - {AttributeName: customer, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: by-customer
          KeySchema: [{AttributeName: customer, KeyType: HASH}]
          Projection: {ProjectionType: ALL}
"""


@pytest.fixture(autouse=True)
def orders(db):
    db.create("orders", items=20)


def shell(tool, script, **env):
    path = f"{BINARY.parent}{os.pathsep}{tool.env['PATH']}"
    return tool.run("-ec", script, program="bash", env={"PATH": path, **env})


def example(name):
    return yaml.safe_load((ROOT / "docs/examples" / name).read_text())


def test_a_saved_plan_alone_says_table_change_and_route(db, tool):
    change = ("--lsi", "by-time=created", "--project", "by-time=keys-only", "--derive", "label=C#{customer}")
    run = tool.run("plan", "orders", *change, "--target", "new", "--offline", "--out", "plan.json", "--json")
    saved = (tool.home / "plan.json").read_text()
    assert json.loads(saved) == run.json and run.json["next"].startswith(
        "add-gsi apply orders --plan plan.json"
    )

    tool.new_machine()
    tool.write("plan.json", "\ufeff" + saved.replace("\n", "\r\n"))
    assert tool.run("apply", "--plan", "plan.json", "--yes", "--json").json["state"] == "done"
    assert db.indexes("new")["by-time"]["Projection"]["ProjectionType"] == "KEYS_ONLY"
    assert [item["label"]["S"][:2] for item in db.items("new")] == ["C#"] * 20
    tool.run("apply", "--plan", "plan.json", "--yes")


def test_a_saved_plan_is_refused_once_the_table_has_changed(db, tool):
    tool.run("plan", "orders", *GSI, "--check", "--out", "plan.json", code=5)
    tool.run("apply", "orders", "--gsi", "by-status=status:S")
    tool.run("apply", "--plan", "plan.json", code=4)
    assert list(db.indexes("orders")) == ["by-status"]


def test_only_a_good_plan_for_this_table_is_applied(tool, proxy):
    mistyped = ("plan", "orders", "--gsi", "by-owner=custmer:S")
    tool.write("refused.json", tool.run(*mistyped, "--json", "--out", "plan.json", code=4).out)
    assert not (tool.home / "plan.json").exists()
    assert "this plan failed" in tool.run("apply", "--plan", "refused.json", code=2).err

    tool.write("status.json", tool.run("status", "orders", "--json").out)
    assert "plan --out" in tool.run("apply", "--plan", "status.json", code=2).err
    tool.run("plan", "orders", *GSI, "--out", "plan.json")
    assert "is for orders" in tool.run("apply", "others", "--plan", "plan.json", code=2).err
    tool.write("cut.json", (tool.home / "plan.json").read_text()[:200])
    assert "cut.json" in tool.run("apply", "--plan", "cut.json", code=2).err
    assert not proxy.mutations()


def test_the_next_command_runs_as_printed(db, tool):
    text = """it's $(touch escaped) `touch escaped` "a" *"""
    plan = tool.run(
        "apply", "orders", "--dry-run", "--derive", f"label={text}{{customer}}", "--yes", "--json"
    )
    shell(tool, plan.json["next"])
    assert [item["label"]["S"][: len(text)] for item in db.items("orders")] == [text] * 20
    assert not (tool.home / "escaped").exists()


def test_consent_is_not_passed_on_to_the_next_command(tool):
    options = ("--yes", "--overwrite", "--state", "my state.json")
    following = tool.run("apply", "orders", "--lsi", "by-time=created:N", *options, "--json").json["next"]
    assert "--state 'my state.json'" in following and "--overwrite" not in following


def test_text_and_markdown_show_the_whole_plan(tool):
    plan = ("plan", "orders", "--lsi", "by-time=created:N")
    report = tool.run(*plan, "--json").json
    text = tool.run(*plan).out
    markdown = tool.run(*plan, "--format", "markdown").out
    assert markdown.startswith("## Plan for orders") and "\n| by-time | 20 | 0 | 0 |\n" in markdown
    parts = [report["reason"], report["summary"], report["next"], report["aws"]["region"]]
    parts += [step["description"] for step in report["steps"]]
    parts += [finding["message"] for finding in report.get("findings", [])]
    parts += [setting["name"] for setting in report["settings"]]
    for part in parts:
        assert part in text and part in markdown.replace("\\", "").replace("<!---->", "")


def test_the_policy_is_printed_alone(tool):
    plan = ("plan", "orders", *GSI, "--iam-policy")
    assert json.loads(tool.run(*plan).out) == tool.run(*plan, "--json").json["iam_policy"]


def test_the_github_workflow(db, tool):
    jobs = example("github-actions.yml")["jobs"]
    scripts = {step.get("name"): step.get("run") for job in jobs.values() for step in job["steps"]}
    tool.write("migrations/orders.yaml", TEMPLATE)
    shell(tool, scripts["Plan"], GITHUB_STEP_SUMMARY="summary.md")
    assert "by-customer" in (tool.home / "summary.md").read_text() and not db.indexes("orders")

    artifact = (tool.home / "plan.json").read_text()
    for _attempt in range(2):
        tool.new_machine()
        tool.write("plan.json", artifact)
        shell(tool, scripts["Apply"])
        assert list(db.indexes("orders")) == ["by-customer"]


def test_the_codebuild_step(db, tool):
    spec = example("buildspec.yml")
    tool.write("template.yaml", TEMPLATE)
    for _build in range(2):
        shell(tool, "\n".join(spec["phases"]["build"]["commands"]), **spec["env"]["variables"])
        assert list(db.indexes("orders")) == ["by-customer"]
    assert all((tool.home / name).stat().st_size for name in spec["artifacts"]["files"])
