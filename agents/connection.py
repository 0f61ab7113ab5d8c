"""Faust's Kafka options, from the same settings as every other client's."""

from typing import Any

import faust

from stream_ids.runtime.security import reveal
from stream_ids.runtime.settings import Settings


def broker_options(settings: Settings) -> dict[str, Any]:
    context, credentials = settings.ssl_context(), None
    if settings.uses_sasl:
        credentials = faust.SASLCredentials(
            username=settings.sasl_username,
            password=reveal(settings.sasl_password),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return {
        "broker": [f"kafka://{address}" for address in settings.brokers],
        "broker_client_id": settings.app_id,
        "broker_credentials": credentials or (context and faust.SSLCredentials(context)),
        "broker_session_timeout": settings.session_timeout_s,
        "broker_request_timeout": max(30, settings.session_timeout_s),
        "broker_heartbeat_interval": 1,
    }
