"""What users receive: verdicts, rejects and incidents."""
