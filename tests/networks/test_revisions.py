import json

import golden
import numpy as np
import pytest
import torch

from mrmend.networks.registry import REGISTRY


@pytest.mark.parametrize("kind", golden.MEASURES)
@pytest.mark.parametrize("model", golden.CASES)
def test_results_change_only_with_a_revision(model, kind, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    recorded = json.loads(golden.RECORD.read_text())[f"{model} {kind}"]
    advice = f"Raise the {kind} revision of {model} in the registry, and run tests/golden.py."
    assert getattr(REGISTRY[model.split()[0]].revisions, kind) == recorded["revision"], advice
    np.testing.assert_allclose(
        golden.MEASURES[kind](model), recorded["numbers"], err_msg=advice, **golden.TOLERANCES[kind]
    )
