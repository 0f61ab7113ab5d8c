"""The rules made in the console, what the workers hold from files, and the hits of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from stream_ids.alerts.rules import MAX_RULES, Rule, RuleError
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.base import Store

# What a worker has not confirmed for this long, it no longer holds.
HELD_FOR_S = 120


class _Held(msgspec.Struct):
    rules: list[msgspec.Raw]
    refused: list[str]


@dataclass(frozen=True)
class Listed:
    rule: Rule
    from_file: bool
    hits: int
    last_hit_s: float | None


class RuleStore(Store):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._parsed: dict[bytes, Rule | str] = {}

    def rules(self) -> tuple[list[Rule], list[str]]:
        """The console's rules by name, and an error for each that cannot be read."""
        self.begin()
        return self._parse(self.redis.hvals(self.key("rules")))

    def add_hits(self, hits: Mapping[str, int]) -> None:
        """By rule name, since the last call that succeeded."""
        if hits:
            now_s, batch = self.begin(), self.redis.pipeline()
            for name, count in hits.items():
                batch.hincrby(self.key("rule-hits"), name, int(count))
            batch.hset(self.key("rule-last-hit"), mapping=dict.fromkeys(hits, now_s)).execute()

    def report(self, worker: str, file_rules: Sequence[Rule], refused: Sequence[str]) -> None:
        """What a worker holds from its file, and why it refused others. Repeat within a minute."""
        now_s, holders = self.begin(), self.key("rule-holders")
        held = _Held([msgspec.Raw(rule.to_json()) for rule in file_rules], list(refused))
        batch = self.redis.pipeline().zadd(holders, {worker: now_s})
        batch.set(self.key("held-rules", worker), msgspec.json.encode(held), ex=HELD_FOR_S)
        batch.zremrangebyscore(holders, "-inf", now_s - HELD_FOR_S).execute()

    def add(self, rule: Rule) -> None:
        """Raises `RuleError` if its name is taken, as hits are counted by name."""
        self.begin()
        if self.redis.hlen(self.key("rules")) >= MAX_RULES:
            raise RuleError(f"there are {MAX_RULES:,} rules already; delete some first")
        in_file = any(held.name == rule.name for held in self._parse(self._held()[0])[0])
        if in_file or not self.redis.hsetnx(self.key("rules"), rule.name, rule.to_json()):
            raise RuleError(f"rule {rule.name!r}: another rule has this name")
        self.redis.hdel(self.key("rule-hits"), rule.name)
        self.redis.hdel(self.key("rule-last-hit"), rule.name)

    def delete(self, name: str) -> None:
        self.begin()
        batch = self.redis.pipeline()
        for part in ("rules", "rule-hits", "rule-last-hit"):
            batch.hdel(self.key(part), name)
        batch.execute()

    def listing(self) -> tuple[list[Listed], list[str]]:
        """All rules with their hits, the console's first, and all that was refused."""
        own, problems = self.rules()
        stored, refused = self._held()
        batch = self.redis.pipeline().hgetall(self.key("rule-hits"))
        hits, last = batch.hgetall(self.key("rule-last-hit")).execute()

        def listed(rule: Rule, from_file: bool) -> Listed:
            name = rule.name.encode()
            return Listed(rule, from_file, int(hits.get(name, 0)), float(last.get(name, 0)) or None)

        from_files = [listed(rule, True) for rule in self._parse(stored)[0]]
        return [listed(rule, False) for rule in own] + from_files, sorted({*problems, *refused})

    def _held(self) -> tuple[list[bytes], list[str]]:
        workers = self.redis.zrange(self.key("rule-holders"), 0, -1)
        names = [self.key("held-rules", worker.decode()) for worker in workers]
        reports = set(filter(None, self.redis.mget(names))) if names else set[Any]()
        held = [msgspec.json.decode(report, type=_Held) for report in reports]
        rules = {bytes(rule) for each in held for rule in each.rules}
        return list(rules), [text for each in held for text in each.refused]

    def _parse(self, stored: Sequence[bytes]) -> tuple[list[Rule], list[str]]:
        """Checking a rule is slow beside fetching it, so each is checked once."""
        parsed = self._parsed if len(self._parsed) < 4 * MAX_RULES else {}
        for text in stored:
            if text not in parsed:
                try:
                    parsed[text] = Rule.from_json(text)
                except RuleError as error:
                    parsed[text] = str(error)
        self._parsed, found = parsed, [parsed[text] for text in stored]
        rules = sorted((each for each in found if isinstance(each, Rule)), key=lambda r: r.name)
        return rules, [each for each in found if isinstance(each, str)]
