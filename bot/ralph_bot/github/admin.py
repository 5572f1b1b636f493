"""Creates the labels and Actions secrets that Ralph needs."""

import base64
from functools import cached_property

from nacl.public import PublicKey, SealedBox

from ralph_bot.github.client import Json
from ralph_bot.github.repo_settings import RepoSettings


class Admin(RepoSettings):
    def create_label(self, name: str, colour: str, description: str) -> None:
        self._client.call("POST", "labels", {"name": name, "color": colour, "description": description})

    def store_secret(self, name: str, value: str) -> None:
        sealed = SealedBox(PublicKey(base64.b64decode(self._public_key["key"]))).encrypt(value.encode())
        body = {"encrypted_value": base64.b64encode(sealed).decode(), "key_id": self._public_key["key_id"]}
        self._client.call("PUT", f"actions/secrets/{name}", body)

    @cached_property
    def _public_key(self) -> Json:
        return self._client.call("GET", "actions/secrets/public-key")
