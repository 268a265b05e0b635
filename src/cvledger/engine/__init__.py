"""The search engine: every candidate on every fold, each piece of work done once."""
