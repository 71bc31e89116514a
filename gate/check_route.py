"""POST /v1/check."""

from gate import request, writer
from gate.http import Receive, Scope, Send, refuse, respond
from projects.credentials import KEY_PREFIX, bearer
from projects.errors import Invalid, MethodNotAllowed, Refusal, TooLarge


async def handle(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        if scope["method"] != "POST":
            raise MethodNotAllowed("A check is a POST.")
        headers = dict(scope["headers"])
        secret_digest = bearer(headers.get(b"authorization", b"").decode("latin-1"), KEY_PREFIX)
        body = await _read_body(receive, int(headers.get(b"content-length", 0)))
        check = request.parse(secret_digest, body, headers.get(b"idempotency-key"))
        result = await writer.shared.submit(check)
    except Refusal as refusal:
        result = refusal
    if isinstance(result, Refusal):
        await refuse(send, result, allow=b"POST")
    else:
        await respond(send, 200, result)


async def _read_body(receive: Receive, declared: int) -> bytes:
    parts, size = [], 0
    # A body that is only somewhat too large is read and dropped: closing on a client that is
    # still sending would reset the connection before it could read why.
    while max(declared, size) <= 16 * request.MAX_BODY:
        message = await receive()
        if message["type"] != "http.request":
            raise Invalid("The connection closed before the body was complete.")
        size += len(message.get("body", b""))
        if size <= request.MAX_BODY:
            parts.append(message.get("body", b""))
        if not message.get("more_body"):
            break
    if max(declared, size) > request.MAX_BODY:
        raise TooLarge("The body is over the limit of 1 MiB.")
    return b"".join(parts)
