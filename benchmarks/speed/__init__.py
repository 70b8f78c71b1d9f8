"""`make bench`: each feature beside its peers, in one run and with the same threads."""
