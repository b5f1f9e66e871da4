"""Every call into the nidaqmx package."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import grpc
import nidaqmx
import numpy as np
from nidaqmx import constants
from nidaqmx.errors import DaqNotFoundError, DaqNotSupportedError, Error, RpcError
from nidaqmx.stream_readers import AnalogMultiChannelReader

from spanwatch_drivers.nidaq.wiring import COLDEST_C, HOTTEST_C, Accelerometer, Rig, Thermometer, module_of
from spanwatch_drivers.protocol import DriverError
from spanwatch_models.arrays import Array

BUFFER_S = 60
READ_TIMEOUT_S = 10.0
MAX_REPLY_BYTES = 1 << 28  # gRPC's own 4 MiB would not hold a second of a large rig
RANGE_SHARE = 0.999  # rounding must not push a range in g past the module's range in volts
OVERRUNS = {-200279: "the computer's buffer overran", -200361: "the device's memory overflowed"}
REMEDIES = {
    **dict.fromkeys((-200284, -88705, -88708, -88709, -201003), "Check the chassis's power and cable."),
    -200220: "Check each terminal's device name against `nilsdev` or NI MAX.",
    -50103: "Another program holds the module; close it.",
    -50405: "Unplug the chassis and plug it in again.",
}
INPUT_MODES = {
    "default": constants.TerminalConfiguration.DEFAULT,
    "differential": constants.TerminalConfiguration.DIFF,
    "pseudodifferential": constants.TerminalConfiguration.PSEUDO_DIFF,
    "rse": constants.TerminalConfiguration.RSE,
    "nrse": constants.TerminalConfiguration.NRSE,
}


class Overrun(DriverError):
    """Samples were lost, and the task must start again."""


@contextmanager
def _failing_as(job: str) -> Iterator[None]:
    """Turns the package's errors, of which only some have a code, into ours."""
    try:
        yield
    except (DaqNotFoundError, DaqNotSupportedError) as error:
        raise DriverError(
            "NI-DAQmx is not installed on this computer. Install it, or set nidaqmx.server to a computer that has it."
        ) from error
    except RpcError as error:
        raise DriverError(f"{job} failed: {error}. Check that NI's gRPC server runs at nidaqmx.server.") from error
    except Error as error:
        code = getattr(error, "error_code", 0)
        if code in OVERRUNS:
            raise Overrun(f"{OVERRUNS[code]} (NI-DAQmx {code})") from error
        raise DriverError(f"{job} failed: {' '.join(str(error).split())}. {REMEDIES.get(code, '')}".strip()) from error


def _clear(task: Any) -> None:
    with suppress(Error):  # the failure that led here is the one to report
        task.close()


def _new_task(cleanup: ExitStack, server: str | None, sensors: Sequence[Accelerometer | Thermometer]) -> Any:
    """An empty task. Its name is its first module's, so that sites that share a server leave each other alone."""
    name = f"spanwatch-{min(module_of(sensor.terminal) for sensor in sensors)}"
    options = None
    if server is not None:
        limits = [("grpc.max_receive_message_length", MAX_REPLY_BYTES), ("grpc.enable_http_proxy", 0)]
        options = nidaqmx.GrpcSessionOptions(cleanup.enter_context(grpc.insecure_channel(server, limits)), name)
        nidaqmx.Task(name, grpc_options=options).close()  # a killed process leaves its task on the server
    task = nidaqmx.Task(name, grpc_options=options)
    cleanup.callback(_clear, task)
    return task


def _add_accelerometer(task: Any, sensor: Accelerometer) -> None:
    if sensor.kind == "iepe":
        range_g = RANGE_SHARE * sensor.range_v / sensor.sensitivity_v_per_g
        channel = task.ai_channels.add_ai_accel_chan(
            sensor.terminal,
            terminal_config=INPUT_MODES[sensor.input_mode],
            min_val=-range_g,
            max_val=range_g,
            units=constants.AccelUnits.G,
            sensitivity=1000 * sensor.sensitivity_v_per_g,
            sensitivity_units=constants.AccelSensitivityUnits.MILLIVOLTS_PER_G,
            current_excit_source=constants.ExcitationSource.INTERNAL,
            current_excit_val=sensor.excitation_a,
        )
    else:
        channel = task.ai_channels.add_ai_voltage_chan(
            sensor.terminal,
            terminal_config=INPUT_MODES[sensor.input_mode],
            min_val=-sensor.range_v,
            max_val=sensor.range_v,
            units=constants.VoltageUnits.VOLTS,
        )
    if sensor.coupling is not None:
        channel.ai_coupling = constants.Coupling[sensor.coupling.upper()]


def _add_thermometer(task: Any, probe: Thermometer) -> None:
    task.ai_channels.add_ai_rtd_chan(
        probe.terminal,
        min_val=COLDEST_C,
        max_val=HOTTEST_C,
        units=constants.TemperatureUnits.DEG_C,
        rtd_type=constants.RTDType[f"PT_{3851 if probe.curve == 3850 else probe.curve}"],  # two names of one curve
        resistance_config=constants.ResistanceConfiguration(probe.wires),
        current_excit_source=constants.ExcitationSource.INTERNAL,
        current_excit_val=probe.excitation_a,
        r_0=probe.resistance_ohm,
    )


def _read(task: Any, channels: int, count: int) -> Array:
    """The next (count, channels)."""
    samples = np.empty((channels, count))
    received = AnalogMultiChannelReader(task.in_stream).read_many_sample(samples, count, READ_TIMEOUT_S)
    if received != count:
        raise DriverError(f"NI-DAQmx returned {received} samples where {count} were asked for.")
    return samples.T


class AccelerationTask:
    """All accelerometers on one sample clock, read a second at a time."""

    def __init__(self, rig: Rig) -> None:
        self._m_s2_per_unit = np.array([sensor.m_s2_per_unit for sensor in rig.accelerometers])
        with _failing_as("Setting up the accelerometers"), ExitStack() as cleanup:
            self._task = _new_task(cleanup, rig.server, rig.accelerometers)
            for sensor in rig.accelerometers:
                _add_accelerometer(self._task, sensor)
            timing = self._task.timing
            timing.cfg_samp_clk_timing(rig.hardware_rate_hz, sample_mode=constants.AcquisitionType.CONTINUOUS)
            self.rate_hz = float(timing.samp_clk_rate)  # a rate that the module lacks is changed without a word
            if not self.rate_hz >= 2 * rig.rate_hz:
                raise DriverError(f"The hardware samples at {self.rate_hz:g} Hz; set nidaqmx.rate_hz to half or less.")
            self._task.in_stream.input_buf_size = BUFFER_S * round(self.rate_hz)
            self._cleanup = cleanup.pop_all()

    def start(self) -> None:
        with _failing_as("Starting the accelerometers"):
            self._task.start()

    def stop(self) -> None:
        with suppress(Overrun), _failing_as("Stopping the accelerometers"):  # stopping may repeat the read's error
            self._task.stop()

    def read_m_s2(self) -> Array:
        """The next second: (samples, channels)."""
        with _failing_as("Reading the accelerometers"):
            return np.asarray(_read(self._task, len(self._m_s2_per_unit), round(self.rate_hz)) * self._m_s2_per_unit)

    def close(self) -> None:
        self._cleanup.close()


def read_temperatures_c(rig: Rig) -> Array:
    """One value per thermometer, from a task of their own that lasts only as long as the reading."""
    with _failing_as("Reading the thermometers"), ExitStack() as cleanup:
        task = _new_task(cleanup, rig.server, rig.thermometers)
        for probe in rig.thermometers:
            _add_thermometer(task, probe)
        task.start()
        return np.asarray(_read(task, len(rig.thermometers), 1)[0])
