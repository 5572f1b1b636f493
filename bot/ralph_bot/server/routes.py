"""The HTTP routes."""

import hmac
import json
import tempfile
import threading
from functools import partial

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.exceptions import ClientDisconnected, HTTPException, RequestEntityTooLarge

from ralph_bot import __version__
from ralph_bot.github.client import GitHubError, NotPermitted
from ralph_bot.server import logs, metrics
from ralph_bot.server.events import EVENTS, tasks_for
from ralph_bot.server.oidc import Exchange, InvalidToken
from ralph_bot.server.service import Service
from ralph_bot.server.settings import Settings

MAX_BODY = 25 * 1024 * 1024
# A token request waits for GitHub. When that hangs, webhooks must still find a thread.
MAX_TOKEN_REQUESTS = 12
_TOKEN_REQUESTS = threading.Semaphore(MAX_TOKEN_REQUESTS)
_MAX_BODY_IN_MEMORY = 256 * 1024


def create_app(settings: Settings, service: Service, exchange: Exchange) -> Flask:
    app = Flask("ralph_bot.server", static_folder=None)
    # The extra byte is needed because a chunked body is silently cut off at this limit.
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY + 1
    app.add_url_rule("/webhook", "webhook", partial(_webhook, settings, service), methods=["POST"])
    app.add_url_rule("/token", "token", partial(_token, exchange), methods=["POST"])
    # It does not call GitHub, because a restart would not fix GitHub.
    app.add_url_rule("/healthz", "healthz", lambda: {"status": "ok", "version": __version__})
    app.add_url_rule("/metrics", "metrics", lambda: Response(generate_latest(), content_type=CONTENT_TYPE_LATEST))
    app.register_error_handler(HTTPException, _as_json)
    return app


def _as_json(error: HTTPException) -> ResponseReturnValue:
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return {"error": error.description}, error.code or 500, headers


def _webhook(settings: Settings, service: Service) -> ResponseReturnValue:
    event, delivery = (request.headers.get(f"X-GitHub-{name}", "")[:64] for name in ("Event", "Delivery"))

    def reject(status: int, outcome: str, why: str) -> ResponseReturnValue:
        metrics.deliveries.labels("other", outcome).inc()
        logs.warning("delivery rejected", delivery=delivery, event=event, outcome=outcome)
        return {"error": why}, status

    try:
        if (body := _signed_body(settings.webhook_secret.get_secret_value())) is None:
            why = "X-Hub-Signature-256 does not match the body. Give the App and RALPH_WEBHOOK_SECRET the same secret."
            return reject(401, "bad_signature", why)
        payload = json.loads(body)
    except ClientDisconnected:
        return reject(408, "incomplete", "The body did not arrive in full and in time. Send it again.")
    except RequestEntityTooLarge:
        return reject(413, "too_large", "The body is larger than 25 MB, which GitHub's never are.")
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        return reject(400, "bad_body", "The body is not a JSON object. Set the content type to application/json.")

    tasks = tasks_for(event, payload, delivery)
    admissions = {service.submit(task) for task in tasks if settings.allows(task.repo)}
    if not admissions:
        outcome = "owner_not_allowed" if tasks else "ignored"
    else:
        outcome = "deferred" if "refused" in admissions else "queued" if "queued" in admissions else "coalesced"
    metrics.deliveries.labels(event if event in EVENTS else "other", outcome).inc()
    about = {"repo": tasks[0].repo, "issue": tasks[0].number} if len(tasks) == 1 else {}
    logs.info("delivery", delivery=delivery, event=event, outcome=outcome, **about)
    return {"outcome": outcome}, 202 if admissions else 200


def _signed_body(secret: str) -> bytes | None:
    """Return the body, or None if its signature is wrong. Until that is known, a large body stays on disk."""
    digest = hmac.new(secret.encode(), digestmod="sha256")
    with tempfile.SpooledTemporaryFile(_MAX_BODY_IN_MEMORY) as body:
        while part := request.stream.read(1 << 16):
            digest.update(part)
            body.write(part)
            if body.tell() > MAX_BODY:
                raise RequestEntityTooLarge
        if body.tell() < (request.content_length or 0):
            raise ClientDisconnected
        given = request.headers.get("X-Hub-Signature-256", "")
        if not hmac.compare_digest(given.encode(errors="replace"), f"sha256={digest.hexdigest()}".encode()):
            return None
        body.seek(0)
        return body.read()


def _token(exchange: Exchange) -> ResponseReturnValue:
    about: dict[str, object] = {}

    def refuse(status: int, outcome: str, why: object) -> ResponseReturnValue:
        metrics.token_requests.labels(outcome).inc()
        logs.warning("token refused", outcome=outcome, error=str(why), **about)
        return {"error": str(why)}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else {}

    scheme, _, proof = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not proof:
        return refuse(401, "unproven", "Send the job's OIDC token as `Authorization: Bearer TOKEN`.")
    if not _TOKEN_REQUESTS.acquire(blocking=False):
        return refuse(503, "unavailable", "Too many token requests are waiting for GitHub. Try again.")
    try:
        claims = exchange.identify(proof)
        about = {"repo": claims.repository, "run": claims.run_id}
        grant = exchange.grant(claims)
    except InvalidToken as error:
        return refuse(401, "unproven", error)
    except NotPermitted as error:
        return refuse(403, "forbidden", error)
    except GitHubError as error:
        return refuse(503, "unavailable", error)
    finally:
        _TOKEN_REQUESTS.release()
    metrics.token_requests.labels("granted").inc()
    logs.info("token granted", **about)
    return {"token": grant.token, "expires_at": grant.expires_at.isoformat()}, 200, {"Cache-Control": "no-store"}
