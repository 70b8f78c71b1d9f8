"""Many scans: ADNI, BIDS and plain folders, their conversion, their subjects and the split."""
