from datetime import UTC, datetime
from itertools import islice, pairwise

import numpy as np
import pytest
from nidaqmx import constants

from hardware.ni_server import GRAVITY, START_S, Chassis
from spanwatch.settings.hardware import NidaqmxSettings
from spanwatch.settings.site import ChannelSettings
from spanwatch_drivers.nidaq.driver import NidaqmxDriver
from spanwatch_drivers.protocol import Block, DriverError

PIEZO = ChannelSettings(name="A1", terminal="Mod1/ai0", kind="iepe", sensitivity=1020, sensitivity_unit="mV/(m/s²)")
MEMS = ChannelSettings(
    name="A2", terminal="Mod2/ai3", kind="voltage", sensitivity=2, sensitivity_unit="V/g", inverted=True, coupling="dc"
)
PROBES = [
    {"name": name, "terminal": f"Mod3/ai{index}", "resistance_ohm": 1000, "wires": 4, "excitation_ma": 0.1}
    for index, name in enumerate(["deck_c", "air_c"])
]


@pytest.fixture
def chassis():
    chassis = Chassis()
    chassis.celsius = {"Mod3/ai0": -12.5, "Mod3/ai1": 3.0}
    yield chassis
    chassis.stop()


def driver_for(chassis, channels=(PIEZO, MEMS), **settings):
    return NidaqmxDriver(NidaqmxSettings(server=chassis.address, **settings).rig(channels), lambda: chassis.now_s)


def thermometers(chassis):
    (line,) = NidaqmxSettings(server=chassis.address, thermometers=PROBES).lines([PIEZO])
    return line


def take(driver, count, after_utc=None):
    try:
        return list(islice(driver.blocks(after_utc), count))
    finally:
        driver.close()


def only(kind, items):
    return [item for item in items if isinstance(item, kind)]


def times_s(block):
    return block.start_utc.timestamp() - START_S + np.arange(len(block.acceleration_m_s2)) / block.rate_hz


def sway_m_s2(seconds):
    return 0.05 * np.sin(2 * np.pi * 3.7 * seconds)


@pytest.mark.parametrize("hardware_rate_hz", [3200, 1000])  # the chassis turns 1000 into 1651.6
def test_both_kinds_of_sensor_give_the_true_acceleration_at_the_true_time(chassis, hardware_rate_hz):
    chassis.volts["Mod1/ai0"] = lambda t: 1.02 * sway_m_s2(t) + np.sin(2 * np.pi * 97 * t)  # would fold to 3 Hz
    chassis.volts["Mod2/ai3"] = lambda t: -2 * (1 + sway_m_s2(t) / GRAVITY)

    blocks = take(driver_for(chassis, hardware_rate_hz=hardware_rate_hz), 5)

    assert all(before.end_utc == after.start_utc for before, after in pairwise(blocks))
    for block in blocks:
        truth = sway_m_s2(times_s(block))
        assert block.rate_hz == 100
        np.testing.assert_allclose(block.acceleration_m_s2, np.c_[truth, truth + GRAVITY], atol=1e-5)


def test_none_of_the_packages_unsuitable_defaults_reaches_the_hardware(chassis):
    take(driver_for(chassis), 3)
    thermometers(chassis).read()

    (piezo,), (mems,), (rtd, _) = (chassis.requests[kind] for kind in ("iepe", "voltage", "rtd"))
    assert piezo.current_excit_val == 0.002
    assert piezo.sensitivity == pytest.approx(1020 * GRAVITY)
    assert 4.9 < piezo.max_val * piezo.sensitivity / 1000 <= 5
    assert (mems.min_val, mems.max_val) == (-5, 5)
    assert [(a.channel, a.value_raw) for a in chassis.requests["attribute"]] == [("Mod2/ai3", 10050)]  # DC
    assert (rtd.r0, rtd.current_excit_val, rtd.resistance_config_raw) == (1000, 1e-4, 4)
    assert rtd.rtd_type_raw == constants.RTDType.PT_3851.value
    assert rtd.current_excit_source_raw == piezo.current_excit_source_raw == constants.ExcitationSource.INTERNAL.value
    assert rtd.min_val <= -40
    assert rtd.task.name != piezo.task.name == mems.task.name
    assert chassis.requests["timing"][0].sample_mode_raw == constants.AcquisitionType.CONTINUOUS.value
    assert chassis.requests["buffer"][0].value == 60 * 3200
    assert {(read.num_samps_per_chan, read.timeout) for read in chassis.requests["read"]} == {(3200, 10)}
    assert chassis.tasks == {}


def test_a_cut_thermometer_wire_is_named_and_gives_no_temperature(chassis):
    chassis.celsius["Mod3/ai0"] = 1250

    deck, air = thermometers(chassis).read()

    assert (deck.probe, deck.temperature_c, air.probe, air.temperature_c) == ("deck_c", None, "air_c", 3)
    assert "reads 1250 °C" in deck.problem


def test_a_missing_thermometer_module_is_read_once_it_is_back(chassis):
    line = thermometers(chassis)
    chassis.absent_modules.add("Mod3")
    with pytest.raises(DriverError, match="-200220"):
        line.read()

    chassis.absent_modules.clear()

    assert [report.temperature_c for report in line.read()] == [-12.5, 3]


@pytest.mark.parametrize("code", [-200279, -200361])
def test_an_overrun_is_a_notice_and_a_gap_and_nothing_is_filtered_across_it(chassis, code):
    chassis.volts["Mod1/ai0"] = lambda t: 1.02 * sway_m_s2(t)
    chassis.read_errors = [None, None, code]

    first, second, notice, third, fourth = take(driver_for(chassis), 5)

    assert str(code) in notice.message
    assert (third.start_utc - second.end_utc).total_seconds() > 5
    for block in (first, second, third, fourth):
        np.testing.assert_allclose(block.acceleration_m_s2[:, 0], sway_m_s2(times_s(block)), atol=1e-5)


def test_steps_of_the_computers_clock_either_way_leave_gaps_and_give_no_time_twice(chassis):
    errors_s = [0] * 5 + [3600] * 5 + [3595] * 12
    rig = NidaqmxSettings(server=chassis.address).rig([PIEZO])
    driver = NidaqmxDriver(rig, lambda: chassis.now_s + errors_s[min(int(chassis.now_s - START_S), len(errors_s) - 1)])

    blocks = only(Block, take(driver, 24))

    gaps_s = [(later.start_utc - earlier.end_utc).total_seconds() for earlier, later in pairwise(blocks)]
    assert [gap_s for gap_s in gaps_s if gap_s] == pytest.approx([3600, 0.01], abs=0.011)
    assert blocks[-1].end_utc.timestamp() == pytest.approx(chassis.now_s + 3595, abs=0.4)


def test_overruns_with_data_between_them_are_survived_but_not_those_without(chassis):
    chassis.read_errors = [None, -200279] * 6
    assert len(only(Block, take(driver_for(chassis), 13))) == 7

    chassis.read_errors = [-200361] * 6
    with pytest.raises(DriverError, match="hardware_rate_hz"):
        take(driver_for(chassis), 10)


@pytest.mark.parametrize(
    ("code", "remedy"),
    [(-200284, "power and cable"), (-88709, "power and cable"), (-50103, "Another program"), (-50405, "plug it in")],
)
def test_a_timeout_or_a_lost_chassis_is_a_driver_error_with_a_remedy_and_no_reset(chassis, code, remedy):
    chassis.read_errors = [None, code]

    with pytest.raises(DriverError, match=f"{code}.*{remedy}"):
        take(driver_for(chassis), 3)
    assert (chassis.tasks, chassis.requests["reset"]) == ({}, [])


def test_a_failed_set_up_leaves_no_task_behind(chassis):
    chassis.absent_modules.add("Mod2")

    with pytest.raises(DriverError, match="device name"):
        take(driver_for(chassis), 1)
    assert chassis.tasks == {}


def test_a_server_that_stops_is_a_driver_error(chassis):
    driver = driver_for(chassis)
    items = driver.blocks(None)
    next(items)
    chassis.server.stop(None).wait()

    with pytest.raises(DriverError, match=r"nidaqmx\.server"):
        next(items)
    driver.close()


def test_a_killed_processes_task_is_freed_and_another_sites_is_left_alone(chassis):
    neighbour = driver_for(chassis, [MEMS]).blocks(None)
    abandoned = driver_for(chassis, [PIEZO]).blocks(None)
    next(neighbour)
    stored = next(abandoned)

    (resumed,) = take(driver_for(chassis, [PIEZO]), 1, stored.end_utc)

    assert resumed.start_utc > stored.end_utc
    assert isinstance(next(neighbour), Block)


def test_a_second_of_a_large_rig_passes_grpcs_usual_limit(chassis):
    channels = [PIEZO.model_copy(update={"terminal": f"Mod1/ai{index}"}) for index in range(12)]

    (block,) = take(driver_for(chassis, channels, hardware_rate_hz=51200), 1)  # 4.9 MB

    assert block.acceleration_m_s2.shape[1] == 12


def test_the_settings_open_a_driver_on_the_computers_clock(chassis):
    before = datetime.now(UTC)

    (block,) = take(NidaqmxSettings(server=chassis.address).open([PIEZO]), 1)

    assert before < block.start_utc
    assert (block.start_utc - datetime.now(UTC)).total_seconds() < 1


def test_a_computer_without_nis_driver_is_told_what_to_do(monkeypatch):
    from nidaqmx import errors, utils

    def no_library(*arguments):
        raise errors.DaqNotFoundError("Could not find an installation of NI-DAQmx.")

    monkeypatch.setattr(utils, "_select_interpreter", no_library)  # so that no real chassis is ever touched

    with pytest.raises(DriverError, match="NI-DAQmx is not installed"):
        take(NidaqmxSettings().open([PIEZO]), 1)
