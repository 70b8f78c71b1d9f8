"""A training's curves, for TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mrmend.core.files import Record, StrPath

_TAGS = {"loss": "training/loss", "validation_psnr": "validation/psnr"}


@contextmanager
def board(folder: StrPath) -> Iterator[Callable[[list[Record]], None]]:
    """Yields a function that takes the curve so far, and writes the rows that are new.

    The folder's earlier events go, since a resumed run has its whole curve.
    """
    from tensorboard.summary import Writer  # Only the workflow needs it.

    for earlier in Path(folder).glob("events.out.tfevents.*"):
        earlier.unlink()
    written = 0
    with closing(Writer(str(folder))) as writer:

        def show(curve: list[Record]) -> None:
            nonlocal written
            for row in curve[written:]:
                for key in _TAGS.keys() & row:
                    writer.add_scalar(_TAGS[key], row[key], row["step"])
            written = len(curve)
            writer.flush()

        yield show
