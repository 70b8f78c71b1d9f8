"""Remove the shading that was fitted together with the tissues."""

from torch import Tensor

from mrmend.quality.tissues import Tissues


def flatten(volume: Tensor, tissues: Tissues) -> tuple[Tensor, Tensor]:
    """The volume without its shading, and the field that it was divided by.

    The field is scaled so that the brain keeps its median. It is applied whether or not
    `tissues.is_shaded`.
    """
    field = tissues.log_field().exp_()
    before = tissues.brain_values(volume)
    scale = float((before / tissues.brain_values(field)).nanmedian() / before.nanmedian())
    field *= scale if scale > 0 else 1.0
    return volume / field, field
