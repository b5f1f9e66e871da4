"""One window while a deck is watched against its baseline."""

from dataclasses import dataclass, replace

from spanwatch_models.assessment.alarms.common_shift import smoothed_shifts
from spanwatch_models.assessment.alarms.examination import Examination, examine
from spanwatch_models.assessment.alarms.missing_modes import well_excited
from spanwatch_models.assessment.alarms.neighbours import beside_neighbours, with_ties
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import first_weather
from spanwatch_models.assessment.channels import new_sensor
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.posterior import caveats, posterior_of
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.sighting import Sighting, rewire, sight
from spanwatch_models.assessment.stage import Arrival, Step, appended, without_modes
from spanwatch_models.assessment.verdict import remember, verdict
from spanwatch_models.novelty.weather import Weather


@dataclass(frozen=True)
class Comparison:
    """A window set against the baseline."""

    memory: Memory  # with this window among the recent ones
    window: Series  # rewired, but not tracked
    sighting: Sighting
    weather: Weather
    examination: Examination | None  # None if the bridge was too still to show its modes


def monitor(arrival: Arrival, baseline: Baseline, memory: Memory) -> Step:
    comparison = compare(arrival, baseline, memory)
    if comparison.examination and not comparison.examination.suspicions:
        shifts = smoothed_shifts(baseline, comparison.examination.recent.log_hz)
        weather = comparison.weather.learn(shifts, memory.temperature, arrival.deck.window_h)
        comparison = replace(comparison, memory=replace(comparison.memory, weather=weather))
    step = conclude(arrival, baseline, comparison)
    step = replace(step, memory=with_ties(arrival.deck, baseline, step.memory, arrival.neighbours))
    return step.adding(new_sensor.progress(arrival.deck, step.memory.sensors_of(arrival.deck)))


def compare(arrival: Arrival, baseline: Baseline, memory: Memory) -> Comparison:
    deck, weather = arrival.deck, memory.weather or first_weather(arrival.deck, baseline)
    sensors, window, faults = rewire(baseline, memory.sensors_of(deck), arrival.raw)
    compared = replace(window, live=window.live & ~sensors.unsettled)
    sighting = sight(baseline, compared, arrival.found, weather.shifts_from_mean(memory.temperature), faults)
    memory = replace(memory, weather=weather, sensors=sensors)
    if not sighting.modes and not well_excited(baseline, sighting.window)[0]:
        return Comparison(memory, window, sighting, weather, None)
    recent = appended(memory.recent, sighting.window)
    if sensors.unsettled.any() and not memory.interlude:
        sensors, recent, misfits = new_sensor.relearn(deck, baseline, sensors, recent)
        sighting = replace(sighting, faults=misfits | sighting.faults)
    examination = examine(deck, baseline, memory, recent, weather, arrival.found.max_frequency_hz, window.seed)
    memory = replace(memory, recent=recent, sensors=sensors)
    examination = beside_neighbours(deck, baseline, memory, arrival.neighbours, examination)
    return Comparison(memory, window, sighting, weather, examination)


def conclude(arrival: Arrival, baseline: Baseline, comparison: Comparison) -> Step:
    deck, examination = arrival.deck, comparison.examination
    if examination is None:
        return Step(
            baseline,
            comparison.memory,
            without_modes(arrival, "There is too little signal to show the baseline's modes."),
        )
    memory = remember(deck, comparison.memory, examination)
    assessment = verdict(deck, baseline, memory, comparison.sighting, examination)
    # The posterior of a change that nothing in the model explains would show every region as sound.
    misleads = assessment.state == "changed" and examination.is_unplaced and deck.method == "default"
    if not arrival.with_posterior or assessment.state == "no_data" or misleads:
        return Step(baseline, memory, assessment)
    posterior = posterior_of(
        deck, baseline, comparison.sighting.window, examination.evidence, examination.samples, False
    )
    return Step(baseline, memory, replace(assessment, posterior=posterior)).adding(caveats(posterior))
