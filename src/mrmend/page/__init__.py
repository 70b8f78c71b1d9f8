"""The page on which people look at scans and rate them, which `check` and `correct` share."""
