import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from spanwatch import InputError, Surrogate, load_site
from spanwatch.modelling.loading import load_surrogate
from spanwatch_models.surrogate.onnx_file import export, networks_of
from surrogate.bridges import POSITIONS_M, TORSION, write_site


def test_predict_holds_the_other_parameters_at_nominal_in_a_batch_of_any_size(built):
    k = np.random.default_rng(0).uniform(0.5, 1.1, (2500, 12))
    expected = networks_of(built).evaluate(np.hstack([np.log(k), np.zeros((2500, 5))]))
    assert built.predict(k).frequencies_hz == pytest.approx(expected.frequencies_hz, rel=1e-4)
    assert np.abs(built.predict(k).shapes - expected.shapes).max() < 1e-3
    assert built.predict(k[0]).shapes.shape == (1, 6, 6)


@pytest.mark.parametrize("k", [np.ones((2, 11)), np.zeros((1, 12)), np.full((1, 12), np.nan), np.ones((1, 1, 12))])
def test_predict_refuses_factors_that_mean_nothing(built, k):
    with pytest.raises(InputError, match="k must"):
        built.predict(k)


def test_any_flipped_bit_or_cut_is_refused(built, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "copy.onnx"
    for place in [0, len(built.content) - 1, *rng.integers(len(built.content), size=10)]:
        flipped = bytearray(built.content)
        flipped[place] ^= 1
        for content in (flipped, built.content[:place]):
            path.write_bytes(content)
            with pytest.raises(InputError, match=r"copy\.onnx is damaged"):
                Surrogate.load(path)


def test_a_newer_format_is_refused(built):
    with pytest.raises(InputError, match="format 3"):
        export(networks_of(built), replace(built.card, format_version=3))


def test_running_a_surrogate_imports_no_training_package(built_site):
    script = (
        "import sys, spanwatch; from spanwatch.modelling.loading import load_surrogate;"
        "load_surrogate(spanwatch.load_site(sys.argv[1]).deck()).predict([1] * 12);"
        "print({'jax', 'onnx', 'optax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, built_site], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"positions_m": POSITIONS_M[:5]}, "the channels A1, A2, A3, A4, A5, A6, but"),
        ({"positions_m": (7, *POSITIONS_M[1:])}, "A1 was vertical at 6 m"),
        ({"bridge": TORSION + "regions_per_span = 3\n"}, "12 regions"),
        ({"spans_m": (20, 28, 20)}, "spans_m"),
        ({"bridge": None, "model": 'parameters = ["pier"]'}, r"but \[model\] has pier"),
    ],
)
def test_a_surrogate_made_for_another_site_is_refused(built_site, tmp_path, changes, complaint):
    deck = load_site(write_site(tmp_path, **changes)).deck()
    with pytest.raises(InputError, match=r"surrogate\.onnx: the surrogate is missing"):
        load_surrogate(deck)
    shutil.copytree(built_site.parent / "data", tmp_path / "data")
    with pytest.raises(InputError, match=complaint):
        load_surrogate(deck)


def test_a_deck_with_no_model_has_no_surrogate(tmp_path):
    assert load_surrogate(load_site(write_site(tmp_path, bridge=None)).deck()) is None


@pytest.mark.parametrize(
    ("bridge", "model", "complaint"),
    [
        (None, '["pier", "Pier"]', "is taken"),
        (None, '["mode"]', "is taken"),
        (None, '["a1"]', "both a parameter and a channel"),
        (None, '[{name = "pier", neighbours = ["arch"]}]', "neighbour 'arch'"),
        (TORSION, '["pier"]', "take the place of a girder's regions"),
    ],
)
def test_parameters_that_would_be_confused_are_refused(tmp_path, bridge, model, complaint):
    with pytest.raises(InputError, match=complaint):
        load_site(write_site(tmp_path, bridge=bridge, model=f"parameters = {model}"))
