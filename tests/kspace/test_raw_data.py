"""Raw data as scanners write it. The ISMRMRD files are written by that format's own library."""

import json

import h5py
import ismrmrd
import nibabel
import numpy as np
import pytest
import twixtools
from scipy.spatial.transform import Rotation
from sigpy.mri import birdcage_maps
from skimage.metrics import peak_signal_noise_ratio

from mrmend.kspace import simulation
from mrmend.kspace.formats import read_kspace
from mrmend.kspace.grid import centred
from mrmend.kspace.methods import reconstruct

SIDE = 64
MAPS = birdcage_maps((4, SIDE, SIDE))
SPACE = (
    "<{0}><matrixSize><x>{1}</x><y>{2}</y><z>{3}</z></matrixSize>"
    "<fieldOfView_mm><x>{4}</x><y>{5}</y><z>{6}</z></fieldOfView_mm></{0}>"
)
PLAIN = (SIDE, SIDE, 1, 256, 256, 5)
AXES = Rotation.from_rotvec([0.3, -0.9, 0.5]).as_matrix()  # Rows: readout, phase and slice.


def header(encoded=PLAIN, shown=PLAIN, mode="embedded", vendor="Other"):
    return (
        '<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><acquisitionSystemInformation>'
        f"<systemVendor>{vendor}</systemVendor></acquisitionSystemInformation><encoding>"
        f"{SPACE.format('encodedSpace', *encoded)}{SPACE.format('reconSpace', *shown)}"
        f"<parallelImaging><calibrationMode>{mode}</calibrationMode></parallelImaging>"
        "</encoding></ismrmrdHeader>"
    )


def fourier(images, axes=(-2, -1)):
    spectrum = np.fft.fftn(np.fft.ifftshift(images, axes), axes=axes, norm="ortho")
    return np.fft.fftshift(spectrum, axes).astype(np.complex64)


def lines(kspace, rows=None, flag=None, position=(0, 0, 0), axes=AXES, first=0, **counters):
    """Acquisitions for `[coils, ky, kx]`, whose lines are numbered from the row `first`."""
    for row in range(kspace.shape[1]) if rows is None else rows:
        line = ismrmrd.Acquisition.from_array(np.ascontiguousarray(kspace[:, row], np.complex64))
        for name, value in (counters | {"kspace_encode_step_1": row - first}).items():
            setattr(line.idx, name, value)
        line.position[:] = position
        line.read_dir[:], line.phase_dir[:], line.slice_dir[:] = axes.tolist()
        if flag:
            line.set_flag(flag)
        yield line


@pytest.fixture(scope="module")
def images(head):
    return centred(simulation.brain_slices(head, 4)[0], (SIDE, SIDE))


@pytest.fixture
def run(mrmend, tmp_path):
    """Reconstruct a file, or acquisitions under a header. Gives the image and its sidecar."""

    def command(source, *options, xml=None):
        if isinstance(source, list):
            (tmp_path / "raw.h5").unlink(missing_ok=True)
            with ismrmrd.File(tmp_path / "raw.h5") as file:
                file["dataset"].acquisitions = source
            with ismrmrd.Dataset(source := tmp_path / "raw.h5") as file:
                file.write_xml_header((xml or header()).encode())
        status, printed = mrmend("kspace", source, "-o", tmp_path / "out.nii", *options)
        assert status == 0, printed
        facts = json.loads((tmp_path / "out.json").read_text()) | {"printed": printed}
        return nibabel.load(tmp_path / "out.nii", mmap=False), facts

    return command


def score(result, image):
    return peak_signal_noise_ratio(image, result.get_fdata()[:, :, 0], data_range=1)


@pytest.mark.parametrize(("mode", "first"), [("separate", 20), ("other", 0)])
def test_a_calibration_scan_of_another_contrast_only_gives_the_maps(run, images, mode, first):
    reference = fourier(MAPS * (images[0] > 0.08) * np.exp(2j))
    acquired = [*lines(reference, range(20, 44), ismrmrd.ACQ_IS_PARALLEL_CALIBRATION, first=first)]
    acquired += lines(fourier(MAPS * images[0]), range(0, SIDE, 2))
    result, facts = run(acquired, xml=header(mode=mode))
    assert score(result, images[0]) > 40
    assert "coil maps by ESPIRiT, from the calibration scan" in facts["Steps"]


def test_embedded_calibration_lines_are_part_of_the_image(run, images):
    kspace = fourier(MAPS * images[0])
    acquired = [*lines(kspace, range(21, 44, 2), ismrmrd.ACQ_IS_PARALLEL_CALIBRATION)]
    _, facts = run([*acquired, *lines(kspace, range(0, SIDE, 2))], "--method", "zero-filled")
    assert facts["SampledFraction"] == 44 / SIDE


@pytest.mark.parametrize("rows", [range(SIDE), sorted({*range(0, SIDE, 2), *range(24, 40)})])
def test_prewhitening_silences_a_noisy_coil_and_keeps_the_scale(run, images, rows):
    parts = np.random.default_rng(0).normal(size=(2, 2, 4, SIDE, SIDE))
    scan, added = (parts[0] + 1j * parts[1]) * np.array([0.1, 0.004, 0.004, 0.004])[:, None, None]
    acquired = [*lines(fourier(MAPS * images[0]) + added, rows)]
    plain = score(run(acquired)[0], images[0])
    result, facts = run([*lines(scan, flag=ismrmrd.ACQ_IS_NOISE_MEASUREMENT), *acquired])
    assert score(result, images[0]) > plain + 8
    assert "prewhitening" in facts["Steps"]


@pytest.mark.parametrize("missing", [np.s_[:, :20], np.s_[:, :, 48:]])
def test_partial_fourier_is_completed(run, tmp_path, images, missing):
    kspace = fourier(MAPS * images[0])
    kspace[missing] = 0
    np.save(path := tmp_path / "k.npy", kspace)
    plain = score(run(path, "--method", "zero-filled")[0], images[0])
    result, facts = run(path)
    assert score(result, images[0]) > plain + 6
    assert facts["Orientation"].startswith("unknown")
    assert "left and right may be swapped" in facts["printed"]


def test_lines_that_are_no_image_are_left_out(run, images):
    kspace = fourier(MAPS * images[0])
    others = [line for flag in (23, 24, *range(26, 32)) for line in lines(9 * kspace, [32], flag)]
    assert score(run([*lines(kspace), *others])[0], images[0]) > 100


def test_slices_are_in_order_at_their_places_and_an_uneven_gap_parts_them(run, tmp_path, images):
    heights, numbers = [0, 7, 14, 40], [2, 0, 3, 1]
    acquired = [
        line
        for image, height, number in zip(images, heights, numbers, strict=True)
        for line in lines(fourier(MAPS * image), position=AXES[2] * height + 9, slice=number)
    ]
    result, _ = run(acquired)
    np.testing.assert_allclose(np.moveaxis(result.get_fdata(), 2, 0), images[:3], atol=1e-5)
    last = nibabel.load(tmp_path / "out_stack-2.nii")
    for affine, index, height in ((result.affine, 2, 14), (last.affine, 0, 40)):
        place = nibabel.affines.apply_affine(affine, [32, 32, index])
        np.testing.assert_allclose(place * [-1, -1, 1], AXES[2] * height + 9, atol=1e-3)


@pytest.mark.parametrize(("vendor", "sign"), [("Other", -1), ("SIEMENS", 1)])
def test_a_blob_lies_where_it_was_in_the_patient(run, vendor, sign):
    """3D, oblique and off centre, with an oversampled readout and half the phase resolution."""
    blob, centre = np.array([20.0, -31, 12]), np.array([5.0, -10, 20])
    rates = np.meshgrid(
        *((np.arange(n) - n // 2) / mm for n, mm in ((64, 256), (16, 128), (20, 120))),
        indexing="ij",
    )
    waves = np.stack(rates, -1) @ AXES
    kspace = np.exp(sign * 2j * np.pi * waves @ (blob - centre) - 900 * np.square(waves).sum(-1))
    acquired = [
        line
        for plane in range(20)
        for line in lines(kspace[None, :, :, plane].mT, position=centre, kspace_encode_step_2=plane)
    ]
    spaces = (64, 16, 20, 256, 128, 120), (32, 32, 16, 128, 128, 96)
    result, _ = run(acquired, xml=header(*spaces, vendor=vendor))
    assert result.shape == (32, 16, 32)
    np.testing.assert_allclose(result.header.get_zooms(), (4, 6, 4), atol=1e-4)
    weights = result.get_fdata() ** 2
    middle = np.tensordot(np.indices(weights.shape), weights, 3) / weights.sum()
    found = nibabel.affines.apply_affine(result.affine, middle) * [-1, -1, 1]
    np.testing.assert_allclose(found, blob, atol=0.2)


def test_each_echo_and_repetition_has_a_file_and_averages_are_merged(run, tmp_path, images):
    acquired = [
        line
        for index, image in enumerate(images)
        for average, gain in enumerate((0.5, 1.5))
        for line in lines(
            fourier(MAPS * image * gain), contrast=index % 2, repetition=index // 2, average=average
        )
    ]
    run(acquired)
    names = ["out", "out_echo-2_rep-1", "out_echo-1_rep-2", "out_echo-2_rep-2"]
    for name, image in zip(names, images, strict=True):
        assert score(nibabel.load(tmp_path / f"{name}.nii"), image) > 100
    assert json.loads((tmp_path / f"{names[1]}.json").read_text())["Echo"] == 2


def test_a_fastmri_knee_has_the_matrix_and_spacing_of_its_header(run, tmp_path, images):
    knee = np.pad(images[:2].repeat(5, 1).repeat(5, 2), [(0, 0), (160, 160), (24, 24)])
    with h5py.File(path := tmp_path / "knee.h5", "w") as file:
        file["kspace"] = fourier(knee + np.random.default_rng(0).normal(0, 1e-4, knee.shape))
        file["ismrmrd_header"] = header((640, 368, 1, 280, 161.42, 4.5), (320, 320, 1, 140, 140, 3))
    result, _ = run(path)
    assert result.header.get_zooms() == (0.4375, 0.4375, 3)
    np.testing.assert_allclose(result.get_fdata()[:, :, 1], knee[1, 160:480, 24:344], atol=1e-3)


def test_matlab_73_is_read(run, tmp_path, images):
    kspace = fourier(MAPS * images[:2, None]).swapaxes(2, 3)
    with h5py.File(path := tmp_path / "k.mat", "w", userblock_size=512) as file:
        file["raw"] = np.rec.fromarrays([kspace.real, kspace.imag], names=["real", "imag"])
        file["te"] = [[2.0]]
    assert score(run(path)[0], images[0]) > 100


def test_coil_images_are_refused(mrmend, tmp_path, images):
    np.save(tmp_path / "coils.npy", MAPS * images[0])
    status, printed = mrmend("kspace", tmp_path / "coils.npy", "-o", tmp_path / "out.nii")
    assert (status, "coil images" in printed) == (1, True)


def test_the_complex_image_and_its_maps_give_the_samples_back(run, tmp_path, images):
    kspace = fourier(MAPS * images[0] * np.exp(1j * np.linspace(0, 2, SIDE)))
    np.save(path := tmp_path / "k.npy", kspace)
    run(path, "--save-complex", "--save-maps")
    image = np.asarray(nibabel.load(tmp_path / "out_complex.nii").dataobj)[:, :, 0]
    again = fourier(np.load(tmp_path / "out_maps.npy")[0] * image)
    assert np.linalg.norm(again - kspace) < 0.02 * np.linalg.norm(kspace)


def test_sense_unfolds_with_the_users_maps_and_weight(run, tmp_path, images):
    maps = MAPS * np.linspace(1, 3, SIDE)
    np.save(tmp_path / "maps.npy", maps)
    np.save(path := tmp_path / "k.npy", fourier(maps * images[0]) * (np.arange(SIDE) % 2 == 0))
    given = (path, "--method", "sense", "--maps", tmp_path / "maps.npy", "--weight")
    assert score(run(*given, 1e-6)[0], images[0]) > 60 > 30 > score(run(*given, 1)[0], images[0])


def test_a_json_file_of_the_users_stays(mrmend, tmp_path, images):
    np.save(tmp_path / "scan.npy", fourier(MAPS * images[0]))
    (tmp_path / "scan.json").write_text("{}")
    assert mrmend("kspace", tmp_path / "scan.npy", "-o", tmp_path / "scan.nii")[0] == 0
    assert (tmp_path / "scan.json").read_text() == "{}"


def test_a_real_siemens_file_agrees_with_twixtools(run, mrmend, tmp_path, real_data):
    path = real_data / "kspace" / "siemens_gre_phantom.dat"
    result, _ = run(path)
    scan = twixtools.read_twix(str(path), verbose=False)[-1]
    kspace = twixtools.map_twix(scan)["image"][:].squeeze().swapaxes(0, 1)
    image = np.linalg.norm(fourier(kspace.conj()), axis=0)[:, 80:240]
    np.testing.assert_allclose(result.get_fdata()[:, :, 0], image, atol=1e-4 * image.max())
    geometry, to_lps = scan["geometry"][0], np.diag([-1, -1, 1, 1]) @ result.affine
    np.testing.assert_allclose(to_lps[:3, :3], geometry.prs_to_pcs() * [1.25, 1.25, 4], atol=1e-4)
    np.testing.assert_allclose((to_lps @ [80, 80, 0, 1])[:3], geometry.offset, atol=1e-3)
    for content in (path.read_bytes()[:-200_000], b"", b"text" * 999):
        (tmp_path / "cut.dat").write_bytes(content)
        status, printed = mrmend("kspace", tmp_path / "cut.dat", "-o", tmp_path / "cut.nii")
        assert (status, "damaged or truncated" in printed) == (1, True), printed


@pytest.mark.parametrize("name", ["larson_se_t1_sag_1ch_full.mat", "siemens_gre_phantom.dat"])
def test_partial_fourier_beats_zero_filling_under_real_noise_and_phase(real_data, name):
    (raw,) = read_kspace(real_data / "kspace" / name)
    rows = raw.kspace.shape[2]
    partial = raw.kspace * (np.arange(rows) >= rows * 3 // 8)[:, None]
    plain, completed = (
        np.linalg.norm(reconstruct(partial, method) - reconstruct(raw.kspace))
        for method in ("zero-filled", "sparse")
    )
    assert completed < 0.95 * plain
