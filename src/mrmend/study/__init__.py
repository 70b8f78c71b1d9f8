"""A study: its settings, and where its files lie. Quick to import, since the Snakefile does."""
