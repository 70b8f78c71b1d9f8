"""Measures of one scan that need no reference. `check`, Mend and the review all use them."""
