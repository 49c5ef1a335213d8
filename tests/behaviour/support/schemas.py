"""Holds the tool's real output against the JSON Schemas that it ships."""

import functools
import json

import jsonschema
import referencing

from .paths import ROOT


@functools.cache
def validator(name):
    schemas = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.schema.json")}
    schema = schemas.get(f"{name}.schema.json", True)
    registry = referencing.Registry().with_resources(
        (uri, referencing.Resource.from_contents(each))
        for file, each in schemas.items()
        for uri in (file, each.get("$id", file))
    )
    return jsonschema.validators.validator_for(schema)(schema, registry=registry)


def validate(name, document):
    """`name` is "report", "log", "state" or another file of schemas/."""
    error = jsonschema.exceptions.best_match(validator(name).iter_errors(document))
    assert not error, f"{name}.schema.json: {error.json_path}: {error.message}\n{json.dumps(document)[:3000]}"
    return document
