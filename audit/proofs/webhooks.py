from typing import Any

from audit.proofs.services import TOPIC
from notifications.models import Message
from notifications.webhooks.delivery import describes


@describes(TOPIC)
def head(message: Message) -> dict[str, Any]:
    return {"note": message.data["note"]}
