"""The Faust application: its agents and the services at its edges."""
