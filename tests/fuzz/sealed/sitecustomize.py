"""Loaded by the server under fuzzing, which may then neither look up a name nor connect."""

import sys

_OUTWARD = {
    "socket.connect",
    "socket.getaddrinfo",
    "socket.gethostbyaddr",
    "socket.gethostbyname",
    "socket.getnameinfo",
    "socket.sendto",
}


def _refuse(event, arguments):
    if event in _OUTWARD:
        print(f"SEALED: refused {event}{arguments}", file=sys.stderr, flush=True)
        raise PermissionError(f"{event} is not allowed while fuzzing")


sys.addaudithook(_refuse)
