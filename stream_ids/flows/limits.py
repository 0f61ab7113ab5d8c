"""How large input may be. docs/files.md lists these for users."""

MAX_RECORD_BYTES = 256 * 1024
MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_MESSAGE_RECORDS = 50_000
MAX_COLUMNS = 4096

# How much of a rejected record, and of a value that its detail quotes, is kept.
REJECT_BYTES = 1024
QUOTED_CHARACTERS = 60

# A file is read in pieces of about this size.
CHUNK_BYTES = 2 * 1024 * 1024
BATCH_ROWS = 16_384
