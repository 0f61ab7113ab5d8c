"""What `scripts/chaos` does to a deployment, and how it accounts for the records."""
