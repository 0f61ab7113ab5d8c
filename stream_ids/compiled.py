"""The decorator for loops that numba compiles.

numba checks a cached kernel against its own file alone, though it holds the code and constants of
other files too. After an upgrade it would go on running those as they were. So a kernel is cached
under a hash of all the source that its module imports from this package.
"""

import re
import sys
from collections.abc import Callable
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit

_IMPORT = re.compile(r"^from (stream_ids[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`njit`, cached on disk and free of the GIL. Use it bare, or call it with more options."""
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"  # names the cache's files
    return njit(cache=True, nogil=True, **options)(function)


@cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of all that it has imported, at any remove."""
    modules, digest = [module], sha256()
    for each in modules:
        source = Path(sys.modules[each].__file__ or "").read_text("utf-8")
        digest.update(source.encode())
        for package, names in _IMPORT.findall(source):
            named = (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names)))
            modules += [name for name in named if name in sys.modules and name not in modules]
    return digest.hexdigest()[:12]
