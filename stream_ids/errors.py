"""Failures that a user can act on. Their text says what was wrong, where, and what to do."""


class StreamIdsError(Exception):
    """Shown as one message, without a traceback."""


class InputError(StreamIdsError):
    """A whole file cannot be read. One bad record is a `Reject` instead."""


class ModelError(StreamIdsError):
    """A model cannot be trained, loaded or run as asked."""


class SettingsError(StreamIdsError):
    """A setting has a value that cannot be used."""


class BrokerError(StreamIdsError):
    """Kafka cannot be reached, or refused what the pipeline needs."""
