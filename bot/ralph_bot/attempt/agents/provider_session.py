"""The HTTP session with which Ralph itself reaches a model's provider."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter

from ralph_bot.attempt.confinement.allowlist import Destination
from ralph_bot.attempt.confinement.proxy import machine_proxy
from ralph_bot.errors import BadInput

_CERTIFICATE_VARIABLES = (
    *("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def provider_session(url: str, env: Mapping[str, str]) -> requests.Session:
    """Return a session with the machine's proxy, which trusts what any of the CLIs would. Raises BadInput."""
    try:
        scheme = urlsplit(url).scheme
        destination = Destination.parse(url, {"https": 443, "http": 80}[scheme])
    except (ValueError, KeyError):
        raise BadInput("The model's base URL must be an http:// or https:// address. Correct `base_url`.") from None
    session = requests.Session()
    session.trust_env = False
    session.headers.clear()
    session.mount("https://", _CertificateAdapter(env))
    if proxy := machine_proxy(env, scheme, destination):
        session.proxies = {"all": proxy}
    return session


def certificate_problem(error: BaseException | None) -> str | None:
    """Return why a certificate was refused, if that caused the error. Any other TLS error may be temporary."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message}"
    return certificate_problem(error.__cause__ or error.__context__) if error else None


class _CertificateAdapter(HTTPAdapter):
    """Adds the system's store and the variables' certificates to those that come with requests."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for name in _CERTIFICATE_VARIABLES:
            for path in filter(None, env.get(name, "").split(os.pathsep)):
                # As in Node.js, a file that cannot be read matters only if its certificate is needed.
                with suppress(OSError):
                    self._context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, ssl_context=self._context, **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, ssl_context=self._context, proxy_ssl_context=self._context, **options)
