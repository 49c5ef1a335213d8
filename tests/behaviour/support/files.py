"""Reading schema files through the schema command."""

import json


def read(tool, path, *options, **more):
    return json.loads(tool.run("schema", "-f", path, *options, **more).out)


def warnings(tool, path, *options, **more):
    report = tool.run("schema", "-f", path, "--json", *options, **more).json
    return " ".join(finding["message"] for finding in report.get("findings", []))


def refusal(tool, path, *options, command="schema", **more):
    run = tool.run(command, "-f", path, *options, code=2, **more)
    assert not run.out
    return " ".join(run.err.split())


def index_names(table):
    return [index["IndexName"] for index in table.get("GlobalSecondaryIndexes", [])]


def folder(tool, files):
    """Writes the files, given by name, into one folder and returns it."""
    for name, content in files.items():
        tool.write(f"app/{name}", json.dumps(content) if isinstance(content, dict) else content)
    return tool.home / "app"
