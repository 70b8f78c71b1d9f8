"""Methods that need no training, and a user's own artifact, loss and measure."""

import sys

import numpy as np
import pytest
import torch
from support import small_recipe

from mrmend.artifacts import DEFAULTS, corrupt
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.core.errors import MrmendError
from mrmend.correction import Corrector
from mrmend.evaluation import methods
from mrmend.evaluation.reconstruction import postprocessed
from mrmend.evaluation.tissue_volumes import tissue_errors
from mrmend.scans.conform import conform
from mrmend.scans.volume import Volume
from mrmend.training import store
from mrmend.training.weights import save_weights

OWN = """import numpy, torch
def flat(volume, spacing): return volume[0]
def nothing(volume, spacing): volume[:] = 0
def stripes(volume, spacing, random, depth): return volume + depth * torch.randn_like(volume)
def seven(output, clean): return 0 * output.sum() + 7
class Half(torch.nn.Conv3d):
    def __init__(self): super().__init__(1, 1, 1, bias=False)
"""


@pytest.fixture(autouse=True)
def own_module(tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture(scope="module")
def cube(head):
    return conform(head, 64)


def error(voxels, clean):
    return np.sqrt(np.square(voxels - clean.voxels).mean())


def test_each_classical_method_reduces_its_own_artifact(cube):
    noisy = Volume(cube.voxels + np.random.default_rng(0).normal(0, 0.1, (64,) * 3), cube.affine)
    assert error(methods.load({"built_in": "nlm"})(noisy, False), cube) < 0.06
    n4, ramp = methods.load({"built_in": "n4"}), np.exp(np.linspace(-0.6, 0.6, 64, dtype="f4"))
    shaded, flat = Volume(cube.voxels * ramp, cube.affine), Volume(n4(cube, False), cube.affine)
    assert error(n4(shaded, False), flat) < 0.5 * error(shaded.voxels, cube)


def test_shipped_is_what_correct_does(cube):
    noise = np.random.default_rng(0).normal(0, 0.12, (2, 64, 64, 64)).astype("f4")
    noisy = Volume(np.hypot(cube.voxels + noise[0], noise[1]), cube.affine)
    result = methods.load({"built_in": "shipped"})(noisy, False)
    assert not np.array_equal(result, noisy.voxels)
    np.testing.assert_array_equal(result, Corrector()(noisy)[0].voxels)


def command(code):
    start = "import sys, nibabel; image = nibabel.load(sys.argv[1]); out = sys.argv[2][4:]; "
    return {"command": [sys.executable, "-c", start + code, "{input}", "out={output}", "$(x); y"]}


def test_a_command_may_reorient_and_no_shell_reads_its_words(cube):
    code = "assert sys.argv[3] == '$(x); y'; image.as_reoriented([[1, -1], [0, 1], [2, 1]])"
    result = methods.load(command(f"{code}.to_filename(out)"))(cube, False)
    np.testing.assert_array_equal(result, cube.voxels)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (command("sys.exit('no licence')"), "status 1.\nno licence"),
        (command("pass"), "wrote no"),
        (command("image.slicer[1:].to_filename(out)"), "another shape"),
        ({"command": ["no-such-tool", "{input}", "{output}"]}, "Cannot run"),
        ({"function": "plugged:flat"}, r"shape \[64, 64\]"),
        ({"function": "plugged:nothing"}, "gave None"),
        ({"function": "plugged:missing"}, "Cannot load"),
    ],
)
def test_a_broken_method_is_named_and_never_scored(cube, entry, cause):
    with pytest.raises(MrmendError, match=cause):
        methods.load(entry)(cube, False)
    assert cube.voxels.any()


@pytest.mark.parametrize("native", [False, True])
def test_weights_of_another_grid_give_their_correction_in_place(head, cube, native, tmp_path):
    """A network that halves its input leaves half of a volume that its grid can hold."""
    recipe = small_recipe("unet", network="plugged:Half", arguments={}, resolution=96)
    save_weights(path := tmp_path / "w.safetensors", {"weight": torch.full((1,) * 5, 0.5)}, recipe)
    with pytest.raises(MrmendError, match="needs the class"):
        methods.load({"weights": str(path)})
    volume = Volume(head.voxels / 900, head.affine) if native else cube
    result = methods.load({"weights": str(path), "class": "plugged:Half"})(volume, native)
    assert error(2 * result, volume) < error(np.roll(2 * result, 1, 0), volume) / 3


def test_postprocessing_undoes_a_scale_and_hides_no_failure(cube):
    voxels = np.where(cube.voxels > 0, 3 * cube.voxels, -1)
    np.testing.assert_allclose(postprocessed(voxels, ["rescale", "clamp"]), cube.voxels, atol=1e-5)
    assert not np.isfinite(postprocessed(np.full((9, 9, 9), -np.inf), ["clamp"])).any()


def test_tissue_volumes_count_voxels_that_change_class_whatever_the_scale():
    clean = np.repeat([0.1, 0.5, 0.8], [200, 500, 300]) + np.random.default_rng(0).random(1000) / 50
    image, brain = 7 * clean, np.ones(1000, bool)
    image[200:250] = image[-50:]
    expected = {"tissue_error": 5, "grey_change": -10}
    assert tissue_errors(image, clean, brain) == pytest.approx(expected, abs=0.7)
    assert tissue_errors(0 * image, clean, brain)["tissue_error"] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("simulate", [corrupt, corrupt_with_torchio])
def test_an_own_artifact_is_drawn_by_its_chance_and_leaves_the_others_alone(simulate):
    volume, sizes = torch.rand(12, 12, 12), (4, 4, 4)
    own = {"function": "plugged:stripes", "probability": 0.5, "depth": 0.2}
    settings = {name: entry | {"probability": 0} for name, entry in DEFAULTS.items()}
    settings |= {"gamma": DEFAULTS["gamma"], "stripes": own}
    results = [simulate(volume, sizes, seed, None, settings) for seed in range(60)]
    assert 20 < sum(bool(a) and a[-1]["name"] == "stripes" for _, a in results) < 40
    for seed, (result, applied) in enumerate(results[:12]):
        assert torch.equal(result, simulate(volume, sizes, seed, None, settings)[0])
        plain, usual = simulate(
            volume, sizes, seed, None, settings | {"stripes": own | {"depth": 0}}
        )
        assert usual == applied
        added = 0.2 * any("function" in record for record in applied)
        assert float((result - plain).std()) == pytest.approx(added, abs=0.02)


@pytest.mark.parametrize("style", ["torchio", "scanner"])
def test_strength_stretches_the_ranges_of_either_style(style):
    drawn = [
        corrupt(torch.rand(12, 12, 12), (4, 4, 4), 3, ["anisotropy", "blur"], settings, style)[1]
        for settings in (DEFAULTS, {**DEFAULTS, "strength": 0.5})
    ]
    (thick, blur), (half_thick, half_blur) = drawn
    assert half_thick["downsampling"] - 1 == pytest.approx((thick["downsampling"] - 1) / 2)
    assert half_blur["std"] == pytest.approx(np.divide(blur["std"], 2))


def test_an_own_loss_is_what_training_minimises(conformed, tmp_path):
    recipe = small_recipe("unet", objective={"loss": "plugged:seven", "floor": 1})
    assert {row["loss"] for row in store.trained("", recipe, conformed, tmp_path)["curve"]} == {7}
