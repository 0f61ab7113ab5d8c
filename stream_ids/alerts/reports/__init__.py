"""Self-contained HTML reports. A page extends `base.html` and draws with `charts.html`."""
