"""Repairs made on a scan's own grid."""
