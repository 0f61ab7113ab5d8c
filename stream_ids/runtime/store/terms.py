"""The text by which an incident is found, and the pattern that a search word becomes.

An address is written in fixed-width hexadecimal, so that a range is a prefix of it.
"""

import re
from ipaddress import ip_network
from socket import AF_INET, AF_INET6, inet_pton

from stream_ids.alerts.messages import Incident
from stream_ids.errors import StreamIdsError

MAX_WORDS, MAX_SEARCH = 8, 300


class SearchError(StreamIdsError):
    """A search cannot be understood."""


def terms_of(incident: Incident) -> str:
    """Covers the peers and ports that the incident names, which are not all that it touched."""
    addresses = {incident.src_ip, incident.dst_ip, *incident.block}
    addresses |= {peer.ip for peer in (*incident.top_sources, *incident.top_targets)}
    addresses |= {ip for sample in incident.samples for ip in (sample.src_ip, sample.dst_ip)}
    ports = {service.port for service in incident.top_ports}
    ports |= {sample.dst_port for sample in incident.samples if sample.proto in ("tcp", "udp")}
    words = [incident.incident_id, incident.title, *incident.labels]
    if incident.technique:
        words += [incident.technique.id, incident.technique.name]
    # Words are in lower case, so they cannot pass for the capitals that start other terms.
    exact = [_address(text) for text in addresses if text]
    exact += [f"P{port};" for port in ports if port is not None]
    return " ".join(words).lower() + "\n" + "".join(exact)


def _address(text: str) -> str:
    family, tag = (AF_INET6, "Y") if ":" in text else (AF_INET, "X")
    return tag + inet_pton(family, text).hex().upper()


def patterns(search: str) -> list[str]:
    """Regular expressions over `terms_of`, all of which must match."""
    words = search.lower().split()
    if len(words) > MAX_WORDS or len(search) > MAX_SEARCH:
        raise SearchError(f"A search may have {MAX_WORDS} words and {MAX_SEARCH} characters.")
    return [_pattern(word) for word in words]


def _pattern(word: str) -> str:
    if port := re.fullmatch(r"(?:port:|:|tcp/|udp/)?([0-9]{1,5})(?:/tcp|/udp)?", word):
        return f"P{int(port[1])};"
    if partial := re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3}){0,2})\.?\*?", word):
        octets = partial[1].split(".")
        word = ".".join([*octets, "0", "0", "0"][:4]) + f"/{8 * len(octets)}"
    try:
        network = ip_network(word, strict=False)
    except ValueError:
        if re.fullmatch(r"[0-9]+\.[0-9./:]*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:./]*", word):
            raise SearchError(
                f"{word} is no address or range. Try 10.0.0.7, 10.0.0.0/24, or 10.0.0.7 443."
            ) from None
        return "".join(f"\\x{{{ord(c):x}}}" for c in word if c.isprintable())
    term = _address(str(network.network_address).partition("%")[0])
    digits, bits = divmod(network.prefixlen, 4)
    if not bits:
        return term[: 1 + digits]
    low = int(term[1 + digits], 16)
    return term[: 1 + digits] + f"[{''.join(f'{low + n:X}' for n in range(16 >> bits))}]"
