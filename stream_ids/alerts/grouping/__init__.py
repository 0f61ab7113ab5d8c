"""From evidence to incidents. docs/incidents.md gives the rules."""
