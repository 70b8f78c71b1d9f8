"""`mrmend kspace`, and the methods behind it."""

import h5py
import ismrmrd
import nibabel
import numpy as np
import pytest
import torch
from scipy import io
from skimage.metrics import peak_signal_noise_ratio

from mrmend.commands import kspace as command
from mrmend.core.files import read_json
from mrmend.kspace import averaging, label, masks, parse, simulation, sparsity
from mrmend.kspace.methods import reconstruct, solve
from mrmend.kspace.problem import Options

QUICK = ("--steps", 40, "--width", 0.01)
HEADER = """<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><encoding><encodedSpace>
<matrixSize><x>{1}</x><y>{0}</y><z>1</z></matrixSize>
<fieldOfView_mm><x>{1}</x><y>{0}</y><z>5</z></fieldOfView_mm></encodedSpace>
<trajectory>{2}</trajectory></encoding></ismrmrdHeader>"""


@pytest.fixture(scope="module")
def slices(head):
    return simulation.brain_slices(head, 2)[0]


@pytest.fixture(scope="module")
def kspace(slices):
    mask = masks.make_mask("lines", slices.shape[1:], 2.5, 0)
    return np.stack([simulation.acquire(image, 4, 0.003, 0) * mask for image in slices])


def zero_filled(kspace):
    shifted = np.fft.ifft2(np.fft.ifftshift(kspace, (-2, -1)), norm="ortho")
    return np.linalg.norm(np.fft.fftshift(shifted, (-2, -1)), axis=1)


def save(path, kspace, trajectory="cartesian"):
    count, coils, rows, columns = kspace.shape
    if path.suffix == ".npy":
        np.save(path, kspace)
    elif path.suffix == ".mat":
        io.savemat(path, {"anything": kspace.transpose(2, 3, 1, 0)})
    elif path.suffix == ".cfl":
        sizes = [rows, columns, 1, coils, *[1] * 9, count]
        path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, sizes))}\n")
        kspace.transpose(0, 1, 3, 2).tofile(path)
    elif path.stem == "fastmri":
        with h5py.File(path, "w") as file:
            file["kspace"] = kspace
    else:
        with ismrmrd.Dataset(path) as file:
            file.write_xml_header(HEADER.format(rows, columns, trajectory).encode())
            noise = ismrmrd.Acquisition.from_array(np.full((coils, 9), 99, np.complex64))
            noise.set_flag(ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
            file.append_acquisition(noise)
            for index, row in np.argwhere(kspace.any(axis=(1, 3))):
                line = ismrmrd.Acquisition.from_array(kspace[index, :, row])
                line.idx.slice, line.idx.kspace_encode_step_1 = index, row
                file.append_acquisition(line)
    return path


def written(path):
    return np.moveaxis(nibabel.load(path).get_fdata(), 2, 0)


@pytest.mark.parametrize("name", ["k.npy", "k.mat", "k.cfl", "fastmri.h5", "ismrmrd.h5"])
def test_every_format_gives_the_same_image(mrmend, tmp_path, kspace, name):
    output = tmp_path / "image.nii.gz"
    status, printed = mrmend(
        "kspace", save(tmp_path / name, kspace), "-o", output, "--method", "zero-filled"
    )
    assert (status, "4 coils, 41% sampled" in printed) == (0, True), printed
    np.testing.assert_allclose(written(output), zero_filled(kspace), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "recipe", "steps", "gain"),
    [
        ("sense", "plain", 1, 1),
        ("cs", "plain", 1, 1),
        ("sparse", "plain", 1, 3),
        ("unrolled", "plain", 1, 3),
        ("gvtrans", "averaged", 100, 3),
        ("gvtrans", "guided", 40, 3),
        ("gvtrans", "sibling", 300, 1),
    ],
)
def test_each_method_beats_zero_filling(slices, kspace, method, recipe, steps, gain):
    image = reconstruct(kspace[:1], method, Options(recipe, steps, 1 / 32))[0]
    before, after = (
        peak_signal_noise_ratio(slices[0], each, data_range=1)
        for each in (zero_filled(kspace)[0], image)
    )
    assert after > before + gain


@pytest.mark.parametrize("name", ["cs", "sparse", "unrolled", "auto", "gvtrans", "gvtrans+guided"])
def test_each_method_beats_zero_filling_in_the_papers_setting(slices, name):
    """One coil, no noise, and an image that is known to have no phase."""
    mask = masks.make_mask("variable-density", slices.shape[1:], 3, 0)
    kspace, (method, recipe) = (simulation.acquire(slices[0], 1, 0, 0) * mask)[None], parse(name)
    image = reconstruct(kspace, method, Options(recipe, 30, 1 / 32, real=True))
    before, after = (np.square(each - slices[0]).mean() for each in (zero_filled(kspace), image))
    assert after < 0.7 * before


@pytest.mark.parametrize("method", ["gvtrans", "cnn", "self-attention"])
def test_each_generator_learns_the_image_under_the_plain_recipe(slices, kspace, method):
    first, last = (
        reconstruct(kspace[:1], method, Options("plain", n, 1 / 32))[0] for n in (1, 100)
    )
    assert np.square(last - slices[0]).mean() < 0.25 * np.square(first - slices[0]).mean()


def test_gvtrans_is_the_generator_alone(mrmend, tmp_path, kspace, monkeypatch):
    arguments = ("kspace", save(tmp_path / "k.npy", kspace[:1]), "--method", "gvtrans", *QUICK)
    assert mrmend(*arguments, "--recipe", "guided", "-o", tmp_path / "guided.nii")[0] == 0
    monkeypatch.delattr(sparsity, "shrunk")
    assert mrmend(*arguments, "-o", tmp_path / "alone.nii")[0] == 0
    guided, alone = (read_json(tmp_path / f"{name}.json") for name in ("guided", "alone"))
    assert (guided["Steps"][1:], alone["Steps"][1:]) == (["sparse", "gvtrans"], ["gvtrans"])
    assert parse("gvtrans") == ("gvtrans", alone["Recipe"])
    assert label("gvtrans+guided") == "Sparse patches + GVTrans"


def test_a_fit_that_diverges_writes_nothing(mrmend, tmp_path, kspace, monkeypatch):
    monkeypatch.setattr(averaging, "_KERNEL_RATE", np.inf)
    arguments = (save(tmp_path / "k.npy", kspace[:1]), "--method", "gvtrans", *QUICK)
    status, printed = mrmend("kspace", *arguments, "-o", tmp_path / "out.nii")
    assert (status, "diverged" in printed, (tmp_path / "out.nii").exists()) == (1, True, False)


def test_slices_side_by_side_equal_slices_in_turn(mrmend, tmp_path, kspace):
    arguments = ("kspace", save(tmp_path / "k.npy", kspace), "--method", "gvtrans", "--steps", 3)
    mrmend(*arguments, "-o", tmp_path / "one.nii")
    try:
        torch.set_num_threads(2)
        mrmend(*arguments, "-o", tmp_path / "two.nii")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    np.testing.assert_array_equal(written(tmp_path / "two.nii"), written(tmp_path / "one.nii"))


@pytest.mark.cuda
@pytest.mark.parametrize(
    "name",
    ["auto", "sparse", "unrolled", "sense", "gvtrans", "self-attention+sibling", "cnn+guided"],
)
def test_a_gpu_gives_the_cpus_images(mrmend, tmp_path, kspace, name):
    method, recipe = parse(name)
    arguments = ("--method", method, "--recipe", recipe, "--steps", 3, "--width", 0.01)
    for device in ("cpu", "cuda"):
        output = ("-o", tmp_path / f"{device}.nii", "--device", device)
        status, printed = mrmend("kspace", save(tmp_path / "k.npy", kspace), *arguments, *output)
        assert status == 0, printed
    assert np.abs(written(tmp_path / "cuda.nii") - written(tmp_path / "cpu.nii")).mean() < 0.01


@pytest.mark.parametrize("recipe", ["averaged", "guided", "plain"])
def test_neither_the_scale_nor_the_batch_matters(kspace, recipe):
    options = Options(recipe, 3, 0.01)  # Under an L1 loss, rounding errors grow at every step.
    together = reconstruct(kspace, "gvtrans", options)
    for scale in (1e-20, 1e15):
        alone = reconstruct(kspace[1:] * np.float32(scale), "gvtrans", options)[0] / scale
        np.testing.assert_allclose(alone, together[1], atol=0.02)


def test_an_interrupted_volume_resumes(mrmend, tmp_path, kspace, monkeypatch):
    arguments = ("kspace", save(tmp_path / "k.npy", kspace), *QUICK, "-o")
    mrmend(*arguments, tmp_path / "whole.nii")
    calls = []

    def fail_on_the_second(*given):
        calls.append(given)
        if len(calls) == 2:
            raise OSError("No space left on device")
        return solve(*given)

    monkeypatch.setattr(command, "solve", fail_on_the_second)
    assert mrmend(*arguments, tmp_path / "resumed.nii")[0] == 1
    assert not (tmp_path / "resumed.nii").exists()
    assert "1 of 2 slices are done" in mrmend(*arguments, tmp_path / "resumed.nii")[1]
    assert len(calls) == 3
    np.testing.assert_array_equal(
        written(tmp_path / "resumed.nii"), written(tmp_path / "whole.nii")
    )
    assert not list(tmp_path.glob(".*"))


def test_unusable_files_are_refused_with_the_cause(mrmend, tmp_path, kspace):
    holed = kspace.copy()
    holed[:, :, kspace.shape[2] // 2 + 2] = 0
    (tmp_path / "cut.npy").write_bytes(save(tmp_path / "k.npy", kspace).read_bytes()[:900])
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    for path, cause in [
        (save(tmp_path / "radial.h5", kspace, "radial"), "non-Cartesian (radial)"),
        (save(tmp_path / "holed.npy", holed), "no calibration region"),
        (save(tmp_path / "real.npy", kspace.real), "k-space is complex"),
        (save(tmp_path / "corner.npy", np.fft.fftshift(kspace, (2, 3))), "fftshift"),
        (save(tmp_path / "nan.npy", kspace * np.nan), "NaN"),
        (save(tmp_path / "zero.npy", kspace * 0), "every sample is zero"),
        (save(tmp_path / "last.npy", kspace.transpose(0, 2, 3, 1)), "cannot be [slices, coils"),
        (tmp_path / "cut.npy", "damaged or truncated"),
        (tmp_path / "pickle.npy", "damaged or truncated"),
        (tmp_path / "absent.npy", "no such file"),
    ]:
        status, printed = mrmend("kspace", path, "-o", tmp_path / "out.nii", *QUICK)
        assert (status, cause in printed) == (1, True), printed
    assert not (tmp_path / "out.nii").exists()


def test_a_real_fully_sampled_slice_is_its_inverse_fft(mrmend, tmp_path, real_data):
    path = real_data / "kspace" / "larson_se_t1_sag_1ch_full.mat"
    assert mrmend("kspace", path, "-o", tmp_path / "image.nii")[0] == 0
    expected = zero_filled(io.loadmat(path)["data"][None, None])
    np.testing.assert_allclose(
        written(tmp_path / "image.nii"), expected, atol=1e-5 * expected.max()
    )
