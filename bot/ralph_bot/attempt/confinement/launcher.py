"""The first program inside the sandbox. It runs as a script, with only the standard library.

The sandbox has its own localhost. This opens the ports there, hands the listening sockets to Ralph, and becomes
the real program. The program's variables come from a file, so that bubblewrap's own process never has them.
It uses the C modules behind `socket` and `signal`, because importing those two would double the time that it takes.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import errno
import marshal
import os
import sys


def main(channel_descriptor: int, request_descriptor: int) -> None:
    with open(request_descriptor, "rb") as file:
        argv, cwd, env, ports = marshal.load(file)
    channel = _socket.socket(fileno=channel_descriptor)
    os.set_inheritable(channel_descriptor, False)
    listeners = [_listen(_socket.AF_INET, "127.0.0.1", port) for port in ports]
    try:
        listeners += [_listen(_socket.AF_INET6, "::1", port) for port in ports]
    except OSError as error:
        # The machine has no IPv6.
        if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
            raise
    descriptors = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    channel.sendmsg([b"started"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    # Python ignores the last two, and bubblewrap was started with the first ignored.
    for number in (_signal.SIGTERM, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        channel.send(str(error.errno).encode())


def _listen(family: int, host: str, port: int) -> _socket.socket:
    listener = _socket.socket(family)
    listener.bind((host, port))
    listener.listen(1024)
    return listener


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
