"""Checks the fake GitHub's traffic against GitHub's published OpenAPI description and GraphQL schema.

    assert faults(site.traffic) == []

It needs .ci/tools/github-schemas.sh to have run, so only tests/real can use it.
"""

import json
import re
from functools import cache

import graphql
from graphql.execution.values import get_variable_values
from jsonschema.exceptions import best_match
from openapi_schema_validator import OAS30Validator
from referencing import Registry
from referencing.jsonschema import DRAFT4

from tests.rig import ROOT

_PUBLISHED = ROOT / ".tools" / "github"
# GitHub lets these parameters hold slashes.
_MANY_SEGMENTS = {"path", "ref", "branch", "basehead"}


def faults(traffic):
    """One line for each way in which a request or its answer differs from what GitHub publishes."""
    found = []
    for exchange in traffic:
        if exchange.path == "/api/graphql":
            found += query_faults(exchange.body["query"], exchange.body.get("variables") or {})
        elif exchange.is_api:
            found += _rest_faults(exchange)
    return sorted(set(found))


def query_faults(text, variables=None):
    document, errors = _validated(text)
    if not errors and variables is not None:
        operation = graphql.get_operation_ast(document)
        coerced = get_variable_values(github_schema(), operation.variable_definitions or (), variables)
        errors = coerced if isinstance(coerced, list) else []
    return [f"GraphQL {text[:30]}: {error.message}" for error in errors]


def subset_faults(sdl):
    """What a schema has that GitHub's lacks or types otherwise."""
    theirs = _signatures(github_schema())
    return [
        f"{name} is {kind}; on GitHub it is {theirs.get(name, 'absent')}"
        for name, kind in _signatures(graphql.build_schema(sdl)).items()
        if theirs.get(name) != kind
    ]


@cache
def github_schema():
    return graphql.build_schema(_read("schema.graphql"), assume_valid=True)


@cache
def _validated(text):
    document = graphql.parse(text)
    return document, graphql.validate(github_schema(), document)


def _signatures(schema):
    found = {}
    for name, kind in schema.type_map.items():
        found[name] = type(kind).__name__
        found |= {f"{name}.{value}": "a value" for value in getattr(kind, "values", ())}
        found |= {f"{name} & {other}": "implemented" for other in getattr(kind, "interfaces", ())}
        found |= {f"{name} | {other}": "a member" for other in getattr(kind, "types", ())}
        for field_name, field in getattr(kind, "fields", {}).items():
            found[f"{name}.{field_name}"] = str(field.type)
            found |= {f"{name}.{field_name}({arg})": str(a.type) for arg, a in getattr(field, "args", {}).items()}
    return found


def _rest_faults(exchange):
    template, operation = _operation(exchange.method, exchange.path.removeprefix("/api/v3"))
    if operation is None:
        return [f"{exchange.method} {exchange.path}: GitHub has no such operation"]
    problems = [*_query_string_faults(operation, exchange.query), *_body_faults(operation, exchange.body)]
    response = _resolved(operation["responses"].get(str(exchange.status)))
    # The description lists only some of the errors that an operation can give.
    if response is None and exchange.status < 400:
        problems.append(f"GitHub does not answer {exchange.status}")
    elif schema := _json_schema(response):
        problems += _mismatches(f"answer {exchange.status}", schema, exchange.answer)
    return [f"{exchange.method} {template}: {problem}" for problem in problems]


def _query_string_faults(operation, query):
    known = {p["name"]: p for p in map(_resolved, operation.get("parameters", ())) if p["in"] == "query"}
    for name, value in query.items():
        if name not in known:
            yield f"there is no parameter {name}"
        else:
            schema = _resolved(known[name]["schema"])
            is_json = schema.get("type") in ("integer", "boolean") and re.fullmatch(r"\d+|true|false", value)
            yield from _mismatches(name, schema, json.loads(value) if is_json else value)


def _body_faults(operation, body):
    describe_error = operation.get("requestBody")
    if not body and not (describe_error and describe_error.get("required")):
        return
    if not (schema := _json_schema(describe_error)):
        yield "it takes no body"
        return
    yield from _mismatches("request", schema, body)
    # The description allows any extra key, which would let a misspelt one pass.
    if isinstance(body, dict):
        yield from (f"request: there is no key {key}" for key in body.keys() - _keys(schema))


def _keys(schema):
    schema = _resolved(schema)
    parts = [part for kind in ("allOf", "oneOf", "anyOf") for part in schema.get(kind, ())]
    return set(schema.get("properties", ())).union(*map(_keys, parts))


def _mismatches(what, schema, value):
    for error in _validator().evolve(schema=schema).iter_errors(value):
        cause = best_match([error])
        place = "".join(f".{part}" if isinstance(part, str) else "[]" for part in cause.absolute_path)
        yield f"{what}{place}: {cause.message[-200:]}"


def _json_schema(describe_error):
    return (describe_error or {}).get("content", {}).get("application/json", {}).get("schema")


def _resolved(node):
    if node and "$ref" in node:
        *_, section, name = node["$ref"].split("/")
        return _description()["components"][section][name]
    return node


def _operation(method, path):
    for pattern, template, operations in _routes():
        if method.lower() in operations and pattern.fullmatch(path):
            return template, operations[method.lower()]
    return None, None


@cache
def _routes():
    """The most literal first: issues/comments/{id} before issues/{number}/{anything}."""

    def pattern(template):
        return re.compile(re.sub(r"{([^}]+)}", lambda name: ".+" if name[1] in _MANY_SEGMENTS else "[^/]+", template))

    paths = sorted(_description()["paths"].items(), key=lambda item: -len(re.sub(r"{[^}]+}", "", item[0])))
    return [(pattern(template), template, operations) for template, operations in paths]


@cache
def _description():
    def mend(node):
        # A discriminator cannot choose the array that a folder's contents are; the plain `oneOf` can.
        if "oneOf" in node:
            node.pop("discriminator", None)
        # Its nullable enums leave out null.
        if node.get("nullable") is True and "enum" in node:
            node["enum"].append(None)
        if isinstance(node.get("$ref"), str):
            node["$ref"] = f"urn:github{node['$ref']}"
        # It says that an installation's account is a user and an enterprise at once.
        if [part.get("$ref", "").rpartition("/")[2] for part in node.get("allOf", ())] == ["simple-user", "enterprise"]:
            node["anyOf"] = node.pop("allOf")
        # GitHub means by this that null is one more choice, which OpenAPI 3.0 does not say.
        if node.get("nullable") is True and node.keys() & {"allOf", "oneOf", "anyOf"}:
            return {"anyOf": [node, {"enum": [None]}]}
        return node

    return json.loads(_read("openapi.json"), object_hook=mend)


@cache
def _validator():
    return OAS30Validator({}, registry=Registry().with_resource("urn:github", DRAFT4.create_resource(_description())))


def _read(name):
    assert (_PUBLISHED / name).exists(), f"{_PUBLISHED / name} is missing. Run `make tools`."
    return (_PUBLISHED / name).read_text()
