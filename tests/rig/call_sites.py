"""Find every request that ralph_bot.github can make, and report those that some traffic lacks."""

import ast
import re
from pathlib import Path

from ralph_bot import github
from ralph_bot.github import queries

_READS = ("find", "pages", "download")
_GRAPHQL = re.compile(r"\s*(query|mutation)\b.*[({]", re.DOTALL)


def unreached(traffic):
    """Return the calls that never succeeded, such as "pulls.py: PATCH pulls/{}"."""
    answered = [e for e in traffic if e.is_api and e.status < 400]
    rest = {f"{e.method} {e.path.removeprefix('/api/v3')}" for e in answered}
    documents = {e.body["query"] for e in answered if e.path == "/api/graphql" and "errors" not in e.answer}
    missing = [
        f"queries.py: {name}"
        for name, text in vars(queries).items()
        if name.isupper() and isinstance(text, str) and _GRAPHQL.match(text) and text not in documents
    ]
    batch_queries = {name: value[1] for name, value in vars(queries).items() if isinstance(value, tuple)}
    for name, field in batch_queries.items():
        if not any(re.search(_pattern(field.replace("$key", "$k{}")), document) for document in documents):
            missing.append(f"queries.py: {name}")
    for file in sorted(Path(github.__file__).parent.glob("*.py")):
        tree = ast.parse(file.read_text())
        for verb, path in _rest_calls(tree) if file.name != "client.py" else ():
            under = "" if path.startswith("/") else "/repos/[^/]+/[^/]+/?"
            if not any(re.fullmatch(f"{verb} {under}{_pattern(path)}", request) for request in rest):
                missing.append(f"{file.name}: {verb} {path}")
        for text in _documents(tree):
            if not any(re.match(_pattern(" ".join(text.split())), document) for document in documents):
                missing.append(f"{file.name}: {' '.join(text.split())[:80]}")
    return missing


def _rest_calls(tree):
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
            method = getattr(call.func, "attr", "")
            if method in ("call", *_READS) and "client" in ast.unparse(call.func.value).lower():
                verb, path = call.args[:2] if method == "call" else (ast.Constant("GET"), call.args[0])
                yield verb.value, _text(_assigned(path.id, function) if isinstance(path, ast.Name) else path)


def _assigned(name, function):
    for node in (node for node in ast.walk(function) if isinstance(node, ast.Assign)):
        targets, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
        for target, value in zip(targets, values, strict=False):
            if getattr(target, "id", "") == name:
                return value
    raise AssertionError(f"{function.name} requests a path that cannot be read from its source: {name}")


def _documents(tree):
    if isinstance(tree, ast.Constant | ast.JoinedStr):
        yield from [_text(tree)] if _GRAPHQL.match(_text(tree)) else []
    else:
        for child in ast.iter_child_nodes(tree):
            yield from _documents(child)


def _text(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return str(node.value)


def _pattern(text):
    return ".+".join(map(re.escape, text.split("{}")))
