"""Which failures are put down to a service outside the sandbox."""

import socket

import pytest

from ralph_bot.attempt.confinement.local_services import services_named_in


@pytest.mark.parametrize(
    "line",
    [
        'connection to server at "localhost" (127.0.0.1), port {} failed: Connection refused',
        "Error: connect ECONNREFUSED ::1:{}",
        "dial tcp [::1]:{}: connect: connection refused",
        "Error 111 connecting to localhost:{}. Connection refused.",
        "HTTPConnectionPool(host='localhost', port={}): Max retries exceeded",
    ],
)
def test_a_port_is_named_only_while_this_machine_serves_it_and_it_is_not_allowed(line):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]

        assert services_named_in(line.format(port), []) == (str(port),)
        assert services_named_in(line.format(port), [port]) == ()
        assert services_named_in(f"Listening on localhost:{port}\n1 failed", []) == ()
    assert services_named_in(line.format(port), []) == ()
