"""A long girder is solved, not learned."""

import numpy as np
import pytest

from spanwatch import load_site
from spanwatch.modelling.loading import load_surrogate
from spanwatch_models.inference.following import follow
from spanwatch_models.modal.tracking import References, track
from spanwatch_models.shapes import unit
from spanwatch_models.surrogate import girder_runs
from surrogate.bridges import change_errors, girder_model, model_command, one_loss_each, report_of, write_site

SPANS = 11


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    spans_m = [27.5] * SPANS
    positions_m = 27.5 * (np.arange(2 * SPANS) + 0.5) / 2
    site = write_site(tmp_path_factory.mktemp("long"), spans_m, positions_m, top_hz=7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(girder_runs, "VALIDATION_RUNS", 64)
        report_of("build", site)
    return site


def test_it_keeps_every_mode_and_predicts_a_deep_loss_anywhere(site):
    surrogate, model = load_surrogate(load_site(site).deck()), girder_model(site)
    losses = one_loss_each(len(model.parameters), 0.4)
    assert surrogate.labels == model.labels
    assert change_errors(surrogate.evaluate(np.log(losses)), model.modes(losses)).max() < 0.03


def test_equal_spans_start_at_the_frequency_of_one_simple_span_in_every_row(site):
    simple_hz = np.pi / (2 * 27.5**2) * np.sqrt(3.5e10 * 0.87 / (2500 * 8))
    k = np.array([1, 0.64, 1, 0.81])
    modes = load_surrogate(load_site(site).deck()).predict(np.outer(k, np.ones(4 * SPANS)))
    assert modes.frequencies_hz[:, 0] == pytest.approx(simple_hz * np.sqrt(k), rel=1e-4)


def test_a_network_is_refused_for_it_and_it_is_no_source(site, tmp_path):
    trained = model_command("train", site)
    assert (trained.exit_code, "model build" in trained.output) == (2, True)
    moved = model_command("build", write_site(tmp_path), "--source", site.parent / "data/surrogate.onnx")
    assert (moved.exit_code, "no network" in moved.output) == (2, True)


def test_modes_that_trade_shapes_are_followed_as_the_tracker_does(site):
    model = girder_model(site, spans_m=(21.2, *[28.9] * 9, 21.2))  # the short end spans give a pair of close modes
    as_built = np.random.default_rng(0).lognormal(0, 0.03, len(model.parameters))
    modes = model.modes(as_built * one_loss_each(len(as_built), 0.6))
    log_hz, columns = np.log(modes.frequencies_hz), np.arange(len(model.labels))
    sound = References(log_hz[0], unit(modes.shapes[0]))
    tracked_hz, _ = track(sound, log_hz, modes.shapes, np.ones((len(log_hz), 2 * SPANS), bool))
    found = np.isfinite(tracked_hz)

    followed_hz, _ = follow(log_hz, modes.shapes, columns, sound.shapes)

    assert np.any(tracked_hz[found] != log_hz[found])
    assert followed_hz[found] == pytest.approx(tracked_hz[found])
