"""Creates the labels and Actions secrets that Ralph needs."""

import base64
from functools import cached_property

from nacl.public import PublicKey, SealedBox

from ralph_bot.github.client import Client, Json


class Admin:
    def __init__(self, client: Client) -> None:
        self._client = client

    def labels(self) -> set[str]:
        """Return the labels in lower case, because GitHub compares them without regard to case."""
        return {label["name"].lower() for label in self._client.pages("labels")}

    def create_label(self, name: str, colour: str, description: str) -> None:
        self._client.call("POST", "labels", {"name": name, "color": colour, "description": description})

    def secrets(self) -> set[str]:
        return {secret["name"] for secret in self._client.pages("actions/secrets", "secrets")}

    def store_secret(self, name: str, value: str) -> None:
        sealed = SealedBox(PublicKey(base64.b64decode(self._public_key["key"]))).encrypt(value.encode())
        body = {"encrypted_value": base64.b64encode(sealed).decode(), "key_id": self._public_key["key_id"]}
        self._client.call("PUT", f"actions/secrets/{name}", body)

    @cached_property
    def _public_key(self) -> Json:
        return self._client.call("GET", "actions/secrets/public-key")
