"""Files, folders and standard input as streams of decompressed bytes."""

import gzip
import io
import os
import re
import select
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zstandard

from stream_ids.errors import InputError
from stream_ids.flows.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES
from stream_ids.flows.outcome import OnProgress
from stream_ids.flows.record import source_id

STDIN = Path("-")
_READ_BYTES = 128 * 1024
# Zstandard expands at most 32,768 times, so a step of this size gives at most 32 MiB.
_ZSTD_STEP_BYTES = 1024
_TELLING_BYTES, _PAUSE_S, _LATE_S = 4096, 0.2, 2.0
_BINARY = re.compile(rb"[\0-\x08]")
_UNREADABLE = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text; save it as UTF-8",
    (b"PK\x03\x04",): "is a zip archive or a workbook; unpack it, or save it as CSV",
    (b"BZh9", b"\xfd7zXZ"): "is compressed with bzip2 or xz; pipe it in, or use gzip or zstd",
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n\x1c\0"): (
        "is a packet capture; make flows of it first, such as with `zeek -r`"
    ),
    (b"\x0c\xa5",): "is an nfcapd file; pipe in the output of `nfdump -r FILE -o json`",
}


def expand(paths: Iterable[Path]) -> list[Path]:
    """Each file once, with a folder replaced by the files under it: by name, hidden ones aside."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path != STDIN and not path.exists():
            raise InputError(f"cannot read {path}: there is no such file or folder")
        files = sorted(_files_under(path)) if path != STDIN and path.is_dir() else [path]
        if not files:
            raise InputError(f"the folder {path} holds no files")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (path for path in paths if path.is_file())


class _Stored(io.RawIOBase):
    """The bytes as stored, counted as they are read."""

    def __init__(self, file: Any, on_progress: OnProgress | None) -> None:
        self._file, self._on_progress = file, on_progress

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto1(buffer)
        if self._on_progress:
            self._on_progress(count)
        return int(count)

    def would_wait(self) -> bool:
        """Whether this is a pipe whose writer has paused."""
        try:
            return not select.select([self._file], [], [], _PAUSE_S)[0]
        except (OSError, ValueError):
            return False


def _unzstd(stored: io.BufferedReader) -> Iterator[bytes]:
    """The library's own stream reader ends without a word at a frame that is cut short."""
    frame = None
    while data := stored.read1(_ZSTD_STEP_BYTES):
        while data:
            frame = frame or zstandard.ZstdDecompressor().decompressobj()
            text = frame.decompress(data)
            yield from (text[at : at + _READ_BYTES] for at in range(0, len(text), _READ_BYTES))
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError


def _decompressed(stored: io.BufferedReader) -> Iterator[bytes]:
    magic = stored.peek(4)[:4]
    if magic == b"\x28\xb5\x2f\xfd" or magic[1:] == b"\x2a\x4d\x18":
        yield from _unzstd(stored)
    else:
        stream = gzip.GzipFile(fileobj=stored) if magic.startswith(b"\x1f\x8b") else stored
        yield from iter(lambda: stream.read1(_READ_BYTES), b"")


class Source:
    """An open input, which can be read once.

    name: for messages. id: the `source` of its positions. head: its first bytes.
    """

    def __init__(self, path: Path, stored: _Stored) -> None:
        self.path = path
        self.name = "standard input" if path == STDIN else str(path)
        self.id = source_id(str(path))
        self._stored = stored
        self._damage: InputError | None = None
        self._rest = self._read()
        self.head = next(self._rest, b"").removeprefix(b"\xef\xbb\xbf")
        if self._damage and not self.head:
            raise self._damage
        for magic, problem in _UNREADABLE.items():
            if self.head.startswith(magic):
                raise InputError(f"{self.name} {problem}")
        self._old_mac = (
            b"\n" not in self.head and b"\r" in self.head and not _BINARY.search(self.head)
        )
        if self._old_mac:
            self.head = self.head.replace(b"\r", b"\n")

    @property
    def is_binary(self) -> bool:
        """A stray control character does not make text binary."""
        opening = self.head[:_TELLING_BYTES]
        return len(_BINARY.findall(opening)) > 1 + len(opening) // 100

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith(b"PAR1\x15")

    def chunks(self) -> Iterator[bytes]:
        """Everything, `head` included. Damage raises InputError, after what could be read."""
        yield self.head
        for chunk in self._rest:
            yield chunk.replace(b"\r", b"\n") if self._old_mac else chunk
        if self._damage:
            raise self._damage

    def lines(self) -> Iterator[bytes]:
        """Chunks of whole lines, each with its newline. A line far over the limit is cut."""
        begun = b""
        for chunk in self.chunks():
            end = chunk.rfind(b"\n") + 1
            if end:
                yield begun + memoryview(chunk)[:end]
                begun = chunk[end:]
            elif len(begun) <= MAX_MESSAGE_BYTES:
                begun += chunk
        if begun:
            yield begun + b"\n"

    def _read(self) -> Iterator[bytes]:
        parts: list[bytes] = []
        size, since, known = 0, time.monotonic(), False
        try:
            for part in _decompressed(io.BufferedReader(self._stored)):
                parts.append(part)
                size += len(part)
                # A live pipe is passed on as it comes, once there is enough to tell its format.
                known = known or b"}" in part or size > _TELLING_BYTES
                late = time.monotonic() - since > _LATE_S
                if size >= CHUNK_BYTES or (known and (late or self._stored.would_wait())):
                    yield b"".join(parts)
                    parts, size, since = [], 0, time.monotonic()
        except EOFError:
            self._damage = InputError(f"{self.name} is cut short; the part before that was read")
        except (OSError, zlib.error, zstandard.ZstdError) as error:
            self._damage = InputError(f"cannot read all of {self.name}: {error}")
        if size:
            yield b"".join(parts)


@contextmanager
def open_source(path: Path, on_progress: OnProgress | None = None) -> Iterator[Source]:
    """Open a file or `-`. Its content, not its name, says whether it is gzip or zstd."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        yield Source(path, _Stored(file, on_progress))
