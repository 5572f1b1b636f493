"""Recognises new files that hold passwords or keys, which an agent may write to get a project running."""

import re
from collections.abc import Sequence

from ralph_bot.attempt.publish.policy import compiled
from ralph_bot.git.objects import ABSENT, Changed, Objects

_BY_NAME = (
    *(".env", ".env.*", ".env-*", "*.env", ".dev.vars", ".dev.vars.*", ".netrc", "_netrc", ".git-credentials"),
    *(".pgpass", ".htpasswd", ".vault-token", ".s3cfg", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore", "master.key", "*.tfstate", "*.tfstate.backup", "client_secret*.json"),
)
_BY_PATH = (
    *("**/.aws/credentials", "**/.kube/config", "**/.gem/credentials", "**/.cargo/credentials*"),
    *("**/.streamlit/secrets.toml", "**/config/credentials/*.key"),
)
# These are often only settings or certificates, so their content decides.
_BY_CONTENT = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".envrc", ".dockercfg", "kubeconfig", "*.tfvars"),
    *("*.pem", "*.key", "*.p8", "*.ppk", "auth.json", "credentials.*", "secrets.*", "*service[-_]account*.json"),
)
_SOURCE_CODE = re.compile(r"(?:credentials|secrets)\.(?!(?:json|ya?ml|toml|ini|properties|txt|csv)$)")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----|PuTTY-User-Key-File")
# A value that begins with $, { or < refers to a variable or is a placeholder.
_LITERAL_SECRET = re.compile(
    rb"""(?i)(?:token|password|passwd|secret|auth|[_-]key|key-data|apikey)["']?[ \t]{0,20}[=:][ \t]{0,20}["']?[\w+/]"""
)
_TEMPLATE = re.compile(r"(?i)example|sample|template|[._-](?:dist|defaults?|tpl|tmpl|j2|schema)\b|\.(?:[cm]?[jt]s|md)$")


def new_credential_files(objects: Objects, changes: Sequence[Changed], allowed: Sequence[str]) -> list[Changed]:
    """Return the added credential files. A tracked file, even one that was moved, is the repository's own choice."""
    moved = {change.old_blob for change in changes if change.new_mode == ABSENT}
    added = [c for c in changes if c.old_mode == ABSENT and c.new_mode.startswith("100") and c.new_blob not in moved]
    found = []
    for change in added:
        name = change.path.rpartition("/")[2]
        if _TEMPLATE.search(name) or _SOURCE_CODE.match(name) or compiled(*allowed).match_file(change.path):
            continue
        if compiled(*_BY_NAME).match_file(name) or compiled(*_BY_PATH).match_file(change.path):
            found.append(change)
        elif compiled(*_BY_CONTENT).match_file(name) or change.path.endswith(".docker/config.json"):
            content = objects.read([change.new_blob])[0] or b""
            found += [change] if _PRIVATE_KEY.search(content) or _LITERAL_SECRET.search(content) else []
    return found
