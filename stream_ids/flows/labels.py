"""Class names from the label columns of published and home-made data."""

import re
from unicodedata import normalize

import numpy as np

from stream_ids.flows.cells import UNSET, Column

NORMAL_WORDS = frozenset({"benign", "normal", "0", "0.0", "f", "false"})
_MALICIOUS = frozenset({"malicious", "1", "1.0", "t", "true"})
_UNLABELLED = UNSET | {"background", "unknown"}
# Words in the detailed labels of Stratosphere and IoT-23 logs. The first match counts.
_DETAILS = {
    b"scan": r"scan|external-attack-to-device",
    b"dos": r"(?<![a-z])d?dos(?![a-z])|denial.of.service",
    b"brute_force": r"brute.?forc",
    b"c2": r"c&c|(?<![a-z])(cc|c2|rat|njrat|remcosrat)(?![a-z])|command.and.control",
}


def class_name(label: str) -> bytes:
    """The class "normal", b"" for unlabelled, "malicious", or else the label as it is."""
    label = normalize("NFKC", label).strip()
    word = label.lower().removesuffix(".")
    if word in _UNLABELLED:
        return b""
    if word in NORMAL_WORDS or word in _MALICIOUS:
        return b"normal" if word in NORMAL_WORDS else b"malicious"
    return label[:128].encode()


def _attack_name(detail: str) -> bytes:
    found = (name for name, words in _DETAILS.items() if re.search(words, detail, re.IGNORECASE))
    return next(found, b"malicious")


def class_names(labels: Column, details: Column) -> np.ndarray:
    """Dtype `S`. A row that is only "malicious" gets the class that its detail names, if any."""
    names = labels.lookup(class_name, "S")
    return np.where(names == b"malicious", details.lookup(_attack_name, "S"), names)
