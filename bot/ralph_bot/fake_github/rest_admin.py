"""REST: a repository's labels and Actions secrets."""

import base64
import hashlib
import re
from typing import Any

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, SealedBox

from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.routing import Call, Routes, page

route = Routes("admin")


@route("GET /labels", reads="issues")
def list_labels(call: Call) -> Any:
    return page(sorted(call.repo.labels), call.json.label)


@route("GET /labels/<name>", reads="issues")
def get_label(call: Call, name: str) -> Any:
    return call.json.label(or_404(_label(call, name)))


@route("POST /labels")
def create_label(call: Call) -> Any:
    call.repo.require(call.by, "issues", "write")
    name = call.body["name"]
    if _label(call, name):
        raise Refusal(422, "Validation Failed", "name already exists")
    if len(call.body.get("description", "")) > 100:
        raise Refusal(422, "Validation Failed", "description is too long (maximum is 100 characters)")
    call.repo.labels.add(name)
    return call.json.label(name), 201


def _label(call: Call, name: str) -> str | None:
    return next((label for label in call.repo.labels if label.lower() == name.lower()), None)


@route("GET /actions/secrets")
def list_secrets(call: Call) -> Any:
    _may_see_secrets(call, "read")
    at = f"{call.repo.created_at:%Y-%m-%dT%H:%M:%SZ}"
    return page(sorted(call.repo.secrets), lambda n: {"name": n, "created_at": at, "updated_at": at}, "secrets")


@route("GET /actions/secrets/public-key")
def public_key(call: Call) -> Any:
    _may_see_secrets(call, "read")
    return {"key_id": str(call.repo.id), "key": base64.b64encode(bytes(_key(call).public_key)).decode()}


@route("PUT /actions/secrets/<name>")
def store_secret(call: Call, name: str) -> Any:
    _may_see_secrets(call, "write")
    if not re.fullmatch(r"(?i)(?!github_)[a-z_]\w*", name) or call.body["key_id"] != str(call.repo.id):
        raise Refusal(422, "Bad request - validation failed")
    try:
        value = SealedBox(_key(call)).decrypt(base64.b64decode(call.body["encrypted_value"])).decode()
    except (CryptoError, ValueError):
        raise Refusal(422, "Bad request - validation failed due to an improperly encrypted secret") from None
    is_new = name.upper() not in call.repo.secrets
    call.repo.secrets[name.upper()] = value
    return ({}, 201) if is_new else None


def _may_see_secrets(call: Call, level: str) -> None:
    """Check the permission for secrets. A person needs write access even to list them."""
    call.repo.require(call.by, "secrets", "write" if call.by.permissions is None else level)


def _key(call: Call) -> PrivateKey:
    return PrivateKey(hashlib.sha256(f"{call.site.url}/{call.repo.id}".encode()).digest())
