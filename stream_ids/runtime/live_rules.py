"""The suppression rules in force in a worker: its file's and the console's, without a restart."""

import logging
from contextlib import suppress

from stream_ids.alerts.rules import Rule, RuleError, RuleSet, load_rules
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.store.rules import RuleStore

log = logging.getLogger(__name__)


class LiveRules:
    """A bad file stops a worker from starting. Later it only keeps the previous rules in force."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.rules_file
        self._stamp = self._file_stamp()
        self.from_file = load_rules(self._path) if self._path else []
        self.refused: list[str] = []
        self._from_console: list[Rule] = []
        self.current = RuleSet(self.from_file)

    def _file_stamp(self) -> object:
        with suppress(OSError):
            status = self._path and self._path.stat()
            return status and (status.st_ino, status.st_mtime_ns, status.st_size)
        return None

    def reload_file(self) -> None:
        if self._path and (stamp := self._file_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self.from_file, self.refused = load_rules(self._path), []
            except RuleError as error:
                self.refused = [str(error)]
                log.error("Keeping the previous rules: %s", error)
            self._apply()

    def reload_console(self, store: RuleStore) -> None:
        self._from_console, _ = store.rules()  # the console shows those that cannot be read
        self._apply()

    def _apply(self) -> None:
        if (rules := (*self.from_file, *self._from_console)) != self.current.rules:
            self.current = RuleSet(rules)
            log.info("Applying %d suppression rules", len(rules))
