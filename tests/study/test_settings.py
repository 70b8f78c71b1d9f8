import re

import pytest

from mrmend.artifacts import DEFAULTS
from mrmend.core.config import PIPELINE, read_config
from mrmend.core.errors import MrmendError
from mrmend.networks import REGISTRY
from mrmend.study.layout import Study
from mrmend.study.settings import resolve
from mrmend.study.sources import source_digest


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_config_agrees_with_the_library():
    settings = resolve({})
    assert settings["artifacts"] == DEFAULTS
    assert settings["models"] == list(settings["networks"]) == list(REGISTRY)


def test_demo_sizes_apply_to_the_demo_alone_and_beneath_the_users():
    demo, real = resolve({"steps": 7}), resolve({"data": "."})
    assert (demo["resolutions"], demo["steps"], real["resolutions"]) == ([64], 7, [128])
    assert demo["networks"]["vnet"]["width"] < real["networks"]["vnet"]["width"]


def test_command_line_text_gets_its_types():
    settings = resolve(
        {
            "data": 2024,
            "models": "g2l, swin",
            "resolutions": ["32"],
            "include": 12,
            "minutes": "null",
        }
        | {"networks": {"g2l": {"learning_rate": "1e-4", "layers": "2", "checkpointing": "True"}}}
    )
    typed = [settings[key] for key in ("models", "resolutions", "include")]
    assert typed == [["g2l", "swin"], [32], ["12"]]
    assert settings["data"].endswith("/2024")
    options = settings["networks"]["g2l"]
    assert [options[key] for key in ("learning_rate", "layers", "checkpointing")] == [1e-4, 2, True]
    assert settings["networks"]["swin"]["layers"] == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"stpes": 1}, "Did you mean 'steps'? Valid choices: data, models"),
        ({"models": ["gl2"]}, "Valid choices: g2l, swin, resnet"),
        ({"bet_engine": "FSL6"}, "Valid choices: builtin, fsl"),
        ({"training": {"batchsize": 1}}, "Did you mean 'batch_size'"),
        ({"artifacts": {"blurr": {}}}, "Did you mean 'blur'"),
        ({"artifacts": {"noise": {"std": [1, 0]}}}, "[low, high]"),
        ({"networks": {"unet": {"widht": 2}}}, "Did you mean 'width'"),
        ({"networks": {"unet": {"width": "wide"}}}, "networks.unet.width"),
        ({"networks": {"u_net": {"width": 2}}}, "Did you mean 'unet'"),
        ({"networks": {"cyclegan": {"objective": {"cylce": 1}}}}, "Did you mean 'cycle'"),
        ({"networks": {"g2l": {"residual": "triple"}}}, "Valid choices: single, double"),
        ({"resolutions": 128, "networks": {"g2l": {"window": 4}}}, "disconnected"),
        ({"resolutions": 100}, "multiple of 32"),
        ({"steps": 0}, "`steps`"),
        ({"minutes": float("nan")}, "`minutes`"),
        ({"subject_pattern": "("}, "regex"),
        ({"models": "shiped"}, "Did you mean 'shipped'"),
        ({"focus": "n4"}, "Unknown `focus`"),
        ({"training": {"loss": "l2"}}, "should be log_mse, mse, l1, or `module:name`"),
        ({"methods": {"unet": {"function": "a:b"}}}, "is taken"),
        ({"models": "x", "methods": {"x": {}}}, "exactly one of"),
        ({"models": "x", "methods": {"x": {"command": "cp {input} y"}}}, "has no {output}"),
        ({"models": "x", "methods": {"x": {"weights": "y"}}}, "there is no file"),
        ({"measures": {"psnr": {"function": "a:b", "higher_is_better": True}}}, "cannot name"),
        ({"artifacts": {"hum": {"function": "a:b"}}}, "needs a `probability`"),
        ({"test_sets": {"../x": {}}}, "cannot name a test set"),
        ({"test_sets": {"x": {"stile": "scanner"}}}, "Did you mean 'style'"),
        ({"test_sets": {"x": {"pairs": "y.tsv"}}}, "`test_sets.x`: There is no table"),
        ({"test_sets": {"x": {"pairs": "mrart", "style": "scanner"}}}, "take no `style`"),
        ({"test_sets": {"x": {"artifacts": {"noise": {"std": [1, 0]}}}}}, "[low, high]"),
        (
            {"test_sets": {"x": {"style": "scanner", "artifacts": {"noise": {"std": [0, 1]}}}}},
            "Use `strength`",
        ),
        ({"data": "nowhere"}, "no folder"),
        (
            {"models": "x", "networks": {"x": {"class": "no_such_module:X"}}},
            "Cannot find the module",
        ),
    ],
)
def test_mistakes_are_refused_with_the_choices(given, message):
    with pytest.raises(MrmendError, match=re.escape(message)):
        Study(resolve(given))


def test_the_papers_config():
    paper = read_config(PIPELINE / "config" / "paper.yaml")
    with pytest.raises(MrmendError, match="data=FOLDER"):
        resolve(paper)
    study = Study(resolve(paper | {"data": "."}))
    assert (study.resolutions, study.settings["bet_engine"]) == ([128, 256], "fsl")
    for model, size, repeat in study.runs():
        recipe = study.recipe(model, size, repeat)
        keys = ("learning_rate", "betas", "batch_size", "accumulation", "schedule")
        assert [recipe[key] for key in keys] == [1e-4, [0.9, 0.999], 256 // size, 8, "constant"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            {"networks": {"g2l": {"layers": 3}}},
            {("train", "g2l"), ("reconstruct", "g2l"), ("score", "g2l")},
        ),
        ({"bet_engine": "fsl"}, {("score", "g2l"), ("score", "unet")}),
        ({"draws": 9}, {(stage, m) for stage in ("reconstruct", "score") for m in ("g2l", "unet")}),
        ({"test_sets": {"physical": {"style": "scanner"}}, "focus": "unet"}, set()),
        (
            {"postprocess": "clamp"},
            {(stage, m) for stage in ("reconstruct", "score") for m in ("g2l", "unet")},
        ),
        ({"repeats": 3, "models": ["unet", "g2l"], "networks": {"g2l": {"label": "Other"}}}, set()),
    ],
)
def test_a_change_reaches_only_what_depends_on_it(change, expected):
    before, after = Study(resolve({})), Study(resolve(change))
    jobs = [
        (stage, model) for stage in ("train", "reconstruct", "score") for model in ("g2l", "unet")
    ]
    assert {
        job for job in jobs if before.manifest(*job, 64) != after.manifest(*job, 64)
    } == expected


def test_editing_a_network_or_its_helper_changes_its_hash_but_a_comment_does_not(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    hashes = []
    for helper, comment in [("A = 1", ""), ("A = 1", '"""Words."""  # More.'), ("A = 22", "")]:
        (tmp_path / "own_helper.py").write_text(helper)
        (tmp_path / "own_net.py").write_text(f"{comment}\nimport torch\nfrom own_helper import A\n")
        hashes.append(source_digest("own_net:Net"))
    assert hashes[0] == hashes[1] != hashes[2]


def test_every_python_gives_a_users_network_the_same_hash(tmp_path, monkeypatch):
    """3.11, 3.12 and 3.13 each parse or print these lines differently."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "same_net.py").write_text(
        "class Net:\n    def name(self, a, *, width=3):\n"
        "        return f\"{a['x']:>{width}} {a!r}\", lambda: (yield), '', 0, None\n"
    )
    assert source_digest("same_net:Net") == "4652298302"


def test_editing_a_method_or_a_loss_reaches_that_model_alone(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    code = "def a(v, s): return helper(v)\ndef b(v, s): return 2\ndef helper(v): return 1\n"
    files = {"own_methods.py": f"{code}def loss(x, y): return 3", "w.safetensors": "4", "t.sh": "5"}
    methods = {name: {"function": f"own_methods:{name}"} for name in "ab"}
    methods |= {"w": {"weights": "w.safetensors"}, "t": {"command": "sh t.sh {input} {output}"}}
    given = {"models": [*methods, "unet"], "methods": methods}

    def manifests(digit):
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace(digit, "9"))
        study = Study(resolve(given | {"training": {"loss": "own_methods:loss"}}))
        return {model: study.manifest("score", model, 64) for model in given["models"]}

    before = manifests("9").items()
    changed = [[model for model, _ in manifests(digit).items() - before] for digit in "12345"]
    assert changed == [["a"], ["b"], ["unet"], ["w"], ["t"]]
