"""The first program inside the sandbox. It runs as a script, with only the standard library.

The sandbox has its own localhost. This opens the ports there, hands the listening sockets to Ralph, and becomes
the real program. The program's variables come from a file, so that bubblewrap's own process never has them.
"""

import errno
import marshal
import os
import signal
import socket
import sys


def main(channel_descriptor: int, request_descriptor: int) -> None:
    with open(request_descriptor, "rb") as file:
        argv, cwd, env, ports = marshal.load(file)
    channel = socket.socket(fileno=channel_descriptor)
    channel.set_inheritable(False)
    listeners = [socket.create_server(("127.0.0.1", port), backlog=1024) for port in ports]
    try:
        listeners += [socket.create_server(("::1", port), family=socket.AF_INET6, backlog=1024) for port in ports]
    except OSError as error:
        # The machine has no IPv6.
        if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
            raise
    socket.send_fds(channel, [b"started"], [listener.fileno() for listener in listeners])
    # Python ignores the last two, and bubblewrap was started with the first ignored.
    for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        channel.send(str(error.errno).encode())


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
