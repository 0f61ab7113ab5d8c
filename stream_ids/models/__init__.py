"""The ELM ensemble: its maths, its training and its stored form."""
