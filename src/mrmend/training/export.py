"""Copy a trained model's weights out of the store."""

import shutil

from mrmend.core.files import StrPath, atomic, read_json


def export_weights(trained: StrPath, output: StrPath) -> None:
    (model,) = read_json(trained)
    with atomic(output) as partial:
        shutil.copyfile(model["weights"], partial)
