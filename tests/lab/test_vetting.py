import ast
import inspect

import pytest
import torch
from lab import sequence_models

from tournament_env import lab
from tournament_env.lab.catalogue import find_models
from tournament_env.lab.vetting import vet


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("narrow", r"shape \(32, 7, 64\), and are .* \(32, 7, 8\)"),
        ("doubles", "are a float64 tensor"),
        ("outputs_alone", r"must return \(outputs, state\)"),
        ("not_a_number", "NaN"),
        ("layers_first", "games on the first axis"),
        ("counts_in_python", "value of type int"),
        ("peeks", "looks ahead"),
        ("PeeksThroughAZeroGate", "looks ahead"),
        ("centres_the_batch", "mixes games"),
        ("resets_everyone", "mixes games"),
        ("never_resets", "ignores starts"),
        ("resets_at_the_first_step", "ignores starts"),
        ("resets_a_step_late", "ignores starts"),
        ("drops_its_state", "step by step"),
        ("keeps_state_on_itself", "second time"),
        ("overwrites_inputs", "in place"),
        ("detached", "no gradient"),
        ("bad_gradient", "gradients hold NaN"),
        ("huge_state", "8,000,000 bytes"),
        ("crashes", "failed with RuntimeError"),
    ],
)
def test_a_faulty_model_is_refused_before_anything_is_trained_or_written(name, reason, tmp_path):
    with pytest.raises(ValueError, match=f"The model {name} .*{reason}"):
        lab.run(["gru", getattr(sequence_models, name)], out=tmp_path / "new", progress=pytest.fail)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["Leaky", "dict_state", "state_in_place", "stateless"])
def test_a_sound_model_passes_and_has_the_same_signature_each_time(name):
    (model,) = find_models(getattr(sequence_models, name))
    assert vet(model) == vet(model)


@pytest.mark.parametrize("model", find_models("baselines"), ids=lambda model: model.name)
def test_a_baseline_is_a_short_file_that_imports_torch_alone(model):
    source = inspect.getsource(inspect.getmodule(model.make.func))
    imports = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
    assert {getattr(each, "module", None) or each.names[0].name for each in imports} == {"torch"}
    assert len(source.splitlines()) < 50


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("gur", "Did you mean 'gru'"),
        ("gru,hidden", "name=value"),
        ("gru,depth=2", "unexpected keyword argument 'depth'"),
        (["gru", " GRU "], "given twice"),
        ("no_such_module:Model", "Cannot import"),
        (torch.nn.Identity(), "not an instance"),
        (str, "not a torch.nn.Module"),
        ([], "Name a model"),
    ],
)
def test_what_is_no_model_is_refused(models, message):
    with pytest.raises(ValueError, match=message):
        lab.run(models)
