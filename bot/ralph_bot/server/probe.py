"""The image's health check: `python -m ralph_bot.server.probe` exits 0 if the server answers /healthz."""

import os
from http.client import HTTPConnection, HTTPException


def main() -> None:
    connection = HTTPConnection("127.0.0.1", int(os.environ.get("RALPH_PORT") or 8080), timeout=4)
    try:
        connection.request("GET", "/healthz")
        response = connection.getresponse()
        print(response.read().decode().strip())
    except (OSError, HTTPException) as error:
        raise SystemExit(f"The server does not answer on port {connection.port}: {error}") from None
    raise SystemExit(response.status != 200)


if __name__ == "__main__":
    main()
