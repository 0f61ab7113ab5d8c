"""What users receive: verdicts and rejects."""
