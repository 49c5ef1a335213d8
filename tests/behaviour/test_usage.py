"""The command line: what it refuses, and the help, manual and completions that describe it."""

import re
import shlex
import subprocess

import pytest
from support import BUILD, ROOT

COMMANDS = ["plan", "apply", "sync", "cutover", "revert", "status", "abort", "copy", "verify", "schema"]
APPLY = "apply orders --gsi by-customer=customer"
ARN = "arn:aws:dynamodb:eu-west-1:123456789012:table/orders"
MANUAL = BUILD / "manual"

MISTAKES = {
    "aply orders": "Did you mean apply?",
    "frobnicate orders": "The commands are plan, rehearse, apply",
    "--region us-east-1": "no command",
    "--regoin us-east-1 status orders": "Did you mean --region?",
    "pause": "a table is missing",
    "copy orders": "SOURCE TARGET",
    "status orders more": 'unexpected argument "more"',
    "status 'my orders'": "my orders",
    "status orders -yes": "Did you mean --yes?",
    "status orders --endpoint http://127.0.0.1": "Did you mean --endpoint-url?",
    "status orders --gsi a=b": "is for plan, rehearse and apply",
    "status orders --yes=no": "takes no value",
    "status orders --region ''": "needs a value",
    "status orders --region a --region b": "given twice",
    "status orders --quiet --verbose": "contradict",
    "status orders --log missing/folder/log": "No such file",
    f"status {ARN} --region us-east-1": "is not in us-east-1",
    f"status {ARN}/index/by-customer": "not a table's ARN",
    "status arn:aws:s3:::orders": "not a table's ARN",
    "apply orders": "no change was asked for",
    "apply orders --gsi by-customer": "--gsi by-customer: expected NAME=",
    f"{APPLY} --dryrun": "Did you mean --dry-run?",
    f"{APPLY} --log --dry-run": "--log needs a value",
    f"{APPLY} --check": "add --dry-run",
    f"{APPLY} --strategy rebiuld": "Did you mean rebuild?",
    f"{APPLY} --target orders": "both orders",
    f"{APPLY} --where kind=order": "--where needs --derive",
    f"{APPLY} --resource Orders": "--resource needs --file",
    f"{APPLY} --plan plan.json": "holds the whole change",
    f"{APPLY} --price milion-reads=1": "Did you mean million-reads?",
    f"{APPLY} --price rcu-hour=free": "dollars",
    f"{APPLY} --shard 0/2 --state state.json": "dynamodb:TABLE",
    f"{APPLY} --dry-run --out -": "--out needs a file",
    "verify orders twin --dry-run": "does not take --dry-run",
    "copy orders orders": "--target-region",
    "copy orders twin --shard 0/2": "dynamodb:TABLE",
    "copy orders twin --shard 2/2": "the last is 1/2",
    "copy orders twin --shard 0/4097": "4096",
    "verify orders twin --verify none": "would prove nothing",
    "verify orders twin --verify count --repair": "--verify content",
    "cutover orders --keep-target --overwrite": "contradict",
    "schema orders --format markdown": "json|cloudformation|terraform",
}


@pytest.mark.parametrize(("words", "message"), MISTAKES.items())
def test_a_mistake_gets_one_clear_error_and_one_document(offline, words, message):
    run = offline.run(*shlex.split(words), code=2)
    assert (run.out, run.err.count("\n")) == ("", 1)
    assert message in run.err
    assert message in offline.run("--json", *shlex.split(words), code=2).json["error"]["message"]


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("--read-percent", ["0", "101", "-5", "half", "5%%", "nan", "1e1"]),
        ("--max-wcu", ["0", "1,000", "inf", "0x10", "5k", " 5", "9" * 40]),
        ("--load-wcu", ["0", "1.5", "unlimited"]),
        ("--time-limit", ["0", "0s", "m", "5x", "1h30", "14 m", "-1s", "1000d", "1.s"]),
        ("--shard", ["1", "1/", "/2", "0/0", "-1/2", "0.5/2", "0/2/3"]),
    ],
)
def test_bad_numbers_are_named(offline, option, values):
    for value in values:
        assert f"{option} {value}: " in offline.run("copy", "orders", "twin", option, value, code=2).err


@pytest.mark.parametrize("option", ["--out", "--log"])
def test_output_never_goes_to_a_file_that_is_read(offline, option):
    template = offline.write("template.json", "{}")
    assert "of --file" in offline.run("plan", "-f", "template.json", f"{option}={template}", code=2).err
    assert template.read_text() == "{}"


def test_arguments_that_are_not_text_are_refused_in_valid_json(offline):
    for words in (["status", "caf\udce9"], ["plan", "orders", "--gsi", "index=caf\udce9"], ["\udcff"]):
        assert offline.run(*words, "--json", code=2).json["error"]["code"] == "usage"


def test_a_pipeline_can_pass_the_same_options_to_each_step(db, tool):
    db.create("orders", items=3)
    shared = shlex.split("--yes --yes --json --quiet --time-limit=1h30m --state dynamodb:jobs --log run.log")
    pace = shlex.split("--read-percent 12.5% --max-wcu UNLIMITED --verify Count --overwrite")
    tool.run("--region", "us-east-1", "status", "orders", *shared)
    tool.run("schema", "orders", *shared)
    tool.run("plan", "--gsi=by-customer=customer", *shared, *pace, "--no-wait", "--", "orders")


def test_an_arn_brings_its_region(db, tool):
    abroad = db.in_region("eu-west-1")
    abroad.create("orders", items=3)
    db.create("orders")
    tool.run("copy", abroad.describe("orders")["TableArn"], db.describe("orders")["TableArn"])
    db.assert_holds("orders", abroad.items("orders"))


def test_version_and_help(offline):
    assert re.fullmatch(r"add-gsi \d+\.\d+\.\d+\n", offline.run("--version").out)
    overview = offline.run("--help").out
    assert all(f"\n  add-gsi {command} " in overview for command in COMMANDS)
    assert offline.run(code=2).err == overview
    assert offline.run("help", "copy").out == offline.run("copy", "--nonsense", "-h").out != overview
    assert offline.run("help").out == overview
    assert 'unknown command "nonsense"' in offline.run("help", "nonsense", code=2).err


def options_in_help(tool, command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", tool.run(command, "--help").out, re.MULTILINE))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_help_are_valid(offline, command):
    examples = re.findall(r"^  add-gsi (.*)", offline.run(command, "--help").out, re.MULTILINE)
    assert examples
    for example in examples:
        # Without credentials a run ends at once, but only after its options have been accepted.
        run = offline.run(
            *shlex.split(example.replace("--format markdown", "")),
            "--json",
            env={"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None},
            code=(1, 2),
        )
        assert run.json["error"]["code"] != "usage", run


def test_the_docs_hold_the_current_reference():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert (MANUAL / "reference.md").read_text() in page, f"paste {MANUAL}/reference.md into the docs"


def test_the_man_page_is_clean_and_has_every_option(offline):
    groff = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", MANUAL / "add-gsi.1"], capture_output=True, text=True
    )
    assert (groff.returncode, groff.stderr) == (0, "")
    documented = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", groff.stdout, re.MULTILINE))
    assert documented >= set().union(*(options_in_help(offline, command) for command in COMMANDS))


COMPLETERS = {
    "bash": """source "$1/add-gsi.bash"; read -ra COMP_WORDS <<<"$2"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _add_gsi; printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "source $argv[2]/add-gsi.fish; complete -C $argv[3]",
    # zsh completes only in its line editor, so this types a tab into one and records what is offered.
    "zsh": """zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -u -D"
        zpty -w shell 'compadd() { local -a all; [[ " $* " = *" -"[OAD]" "* ]] || builtin compadd -O all "$@"'
        zpty -w shell 'print -l -- $all >>offers; builtin compadd "$@" }; comppostfuncs=(exit)'
        zpty -w shell "$2"$'\\t'; zpty -r shell >/dev/null; cat offers; rm offers""",
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_completions_offer_what_help_lists(offline, shell):
    def offers(line):
        run = offline.run("-c", COMPLETERS[shell], "-", MANUAL, line, program=shell, env={"TERM": "xterm"})
        return {offer.split("\t")[0] for offer in run.out.splitlines() if offer}

    assert offers("add-gsi c") == {"copy", "cutover"}
    assert offers("add-gsi schema orders --format t") == {"terraform"}
    for command in ("plan", "cutover"):
        assert offers(f"add-gsi {command} orders --") == options_in_help(offline, command) | {"--help"}
