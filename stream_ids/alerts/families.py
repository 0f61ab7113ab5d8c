"""What kind of attack a class is, by its name. Models trained on any data bring their own names."""

import re
from functools import lru_cache

from stream_ids.alerts.messages import Technique

OTHER, PROBE, DENIAL, CONTROL, GUESSING, EXPLOIT, ESCALATION, NOVEL = range(8)

# The first match counts. Words are compared in lower case, with single spaces between them.
_WORDS = {
    NOVEL: r"^unknown attack$",
    PROBE: r"scan|probe|recon|sweep|nmap|satan|saint|^analysis$",
    DENIAL: r"\bd?r?dos\b|denial|flood|slowloris|^(neptune|smurf|teardrop|pod|land|back)$",
    CONTROL: r"\b(c2|cc|c c|rat|bot|botnet)\b|command and control|backdoor|beacon",
    GUESSING: r"brute|passw|patator|guess",
    ESCALATION: r"\bu2r\b|rootkit|privilege",
    EXPLOIT: r"exploit|inject|\b(xss|sql|r2l)\b|shellcode|overflow|web attack",
}

_DISCOVERY = Technique("T1046", "Network Service Discovery", "TA0007", "Discovery")
_SCANNING = Technique("T1595", "Active Scanning", "TA0043", "Reconnaissance")
_LATERAL = Technique("T1210", "Exploitation of Remote Services", "TA0008", "Lateral Movement")
_EXHAUSTION = Technique("T1499", "Endpoint Denial of Service", "TA0040", "Impact")
_TECHNIQUES = {
    DENIAL: Technique("T1498", "Network Denial of Service", "TA0040", "Impact"),
    CONTROL: Technique("T1071", "Application Layer Protocol", "TA0011", "Command and Control"),
    GUESSING: Technique("T1110", "Brute Force", "TA0006", "Credential Access"),
    EXPLOIT: Technique("T1190", "Exploit Public-Facing Application", "TA0001", "Initial Access"),
    ESCALATION: Technique(
        "T1068", "Exploitation for Privilege Escalation", "TA0004", "Privilege Escalation"
    ),
}


@lru_cache(maxsize=1024)
def family_of(label: str) -> int:
    words = " ".join(re.findall(r"[a-z0-9]+", label.lower()))
    return next((family for family, known in _WORDS.items() if re.search(known, words)), OTHER)


def technique(family: int, internal: bool, served: bool) -> Technique | None:
    """`served`: the target took part in most of the conversations."""
    if family == PROBE:
        return _DISCOVERY if internal else _SCANNING
    if family == EXPLOIT and internal:
        return _LATERAL
    return _EXHAUSTION if family == DENIAL and served else _TECHNIQUES.get(family)
