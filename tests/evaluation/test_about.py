from mrmend.core.files import write_json, write_tsv
from mrmend.evaluation.about import About


def test_a_diverged_model_is_marked_and_explained(tmp_path):
    write_tsv(tmp_path / "split.tsv", ["subject", "split"], [{"subject": "a", "split": "test"}])
    run = {"resolution": 64, "repeat": 0, "steps": 31}
    runs = [run | {"model": "a", "diverged": True}, run | {"model": "b", "diverged": False}]
    write_json(tmp_path / "trained.json", runs)
    facts = {"cohort": "x", "resolutions": [64], "budget": "1 min", "draws": 1, "repeats": 1}
    facts |= {"engine": "builtin", "labels": {"a": "A", "b": "B"}}
    about = About.read(facts, tmp_path / "split.tsv", [tmp_path / "trained.json"])
    assert (about.label("a"), about.label("b")) == ("A ‡", "B")
    assert "‡ A DIVERGED at step 31" in about.text()
