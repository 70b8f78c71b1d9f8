"""Reconstruct undersampled Cartesian k-space: GVTrans, its baselines, and an unrolled network."""

REVISION = 2  # Raise it when a method gives other images, which sets stored ones aside.
GENERATORS = {"cnn": "CNN", "self-attention": "Self-attention", "gvtrans": "GVTrans"}
LABELS = {
    "zero-filled": "Zero-filled",
    "sense": "SENSE",
    "cs": "Compressed sensing",
    "sparse": "Sparse patches",
    "unrolled": "Unrolled network",
    "auto": "Unrolled or sparse",
} | GENERATORS
# How a generator is fitted; with its usual steps, and its usual share of the full width.
RECIPES = {
    "averaged": (300, 0.0625),
    "plain": (1000, 0.125),
    "sibling": (1000, 0.125),
    "guided": (1000, 0.125),
}


def parse(name: str) -> tuple[str, str]:
    """The method and the recipe, of a name such as `gvtrans` or `gvtrans+plain`."""
    method, _, recipe = name.partition("+")
    return method, recipe or "averaged"


def sizes(recipe: str, steps: int | None, width: float | None) -> tuple[int, float]:
    """The steps and the width: as given, or else the recipe's own."""
    return steps or RECIPES[recipe][0], width or RECIPES[recipe][1]


def label(name: str) -> str:
    """A method's name in figures."""
    method, recipe = parse(name)
    if recipe == "guided":
        return f"{LABELS['sparse']} + {LABELS[method]}"
    return LABELS[method] + ("" if recipe == "averaged" else f", {recipe}")
