"""Flow-based intrusion detection with one extreme learning machine per attack class."""

from importlib import import_module
from pathlib import Path
from typing import Any

# Started in a clone, Faust imports the package from there, where `agents` lies beside it.
if not Path(__file__).with_name("agents").exists():
    __path__.append(str(Path(__file__).parents[1]))

# Loaded on first use, so that the command line starts without Faust or scikit-learn.
_EXPORTS = {
    "app": "stream_ids.agents.application",
    "ELMEnsembleClassifier": "stream_ids.models.estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
