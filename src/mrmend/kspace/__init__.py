"""Scan-specific reconstruction of undersampled Cartesian k-space: GVTrans and its baselines."""

LABELS = {
    "zero-filled": "Zero-filled",
    "sense": "SENSE",
    "cs": "Compressed sensing",
    "sparse": "Sparse patches",
    "cnn": "CNN",
    "self-attention": "Self-attention",
    "gvtrans": "GVTrans",
}
RECIPES = ("guided", "plain", "sibling")


def label(name: str) -> str:
    """A method's name in figures. `gvtrans+guided` is that method under that recipe."""
    method, _, recipe = name.partition("+")
    return LABELS[method] + (f", {recipe}" if recipe else "")
