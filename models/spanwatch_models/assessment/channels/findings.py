"""What is told of channels that are dead, wrong or mended."""

from collections.abc import Sequence

from spanwatch_models.assessment.results import Finding
from spanwatch_models.modal.results import ChannelFault, Identification


def screened_faults(found: Identification) -> dict[int, str]:
    return {fault.channel: fault.cause for fault in found.faults if fault.excluded or fault.kind == "far_clock"}


def repairs(channels: tuple[str, ...], found: Identification) -> str:
    """Sentences on the channels that were mended and used. An offset or a gap is too common to tell."""
    mended = [f for f in found.faults if not f.excluded and f.kind in ("spiky", "clipped", "stuck")]
    return "".join(f" Channel {channels[fault.channel]} {fault.cause}, and was used." for fault in mended)


def too_few_sensors(channels: tuple[str, ...], faults: Sequence[ChannelFault]) -> tuple[Finding, ...]:
    """For a window that its sensors' faults left with too little signal. Missing samples are no sensor's fault."""
    causes = {channels[fault.channel]: fault.cause for fault in faults if fault.excluded and fault.kind != "gapped"}
    if not causes:
        return ()
    finding = Finding(
        kind="sensor_fault",
        subjects=tuple(causes),
        severity="warning",
        message=f"Too few sensors work to judge the bridge: {', '.join(causes)} failed.",
        evidence=tuple(f"{name} {cause}" for name, cause in causes.items()),
        rivals=("Sensors that fail together usually share a supply, a cable or a module.",),
        next_step="Check the sensors' power supply and the logger's inputs.",
    )
    return (finding,)


def sensor_findings(channels: tuple[str, ...], faults: dict[int, str]) -> tuple[Finding, ...]:
    return tuple(
        Finding(
            kind="sensor_fault",
            subjects=(channels[channel],),
            severity="notice" if len(faults) < len(channels) / 3 else "warning",
            message=f"Channel {channels[channel]} {cause}.",
            evidence=(f"{len(channels) - len(faults)} of {len(channels)} channels are sound, and are analysed.",),
            rivals=("The cable, the power supply or the logger's input, rather than the sensor itself.",),
            next_step=f"Check the mounting, the cable and the sensitivity of channel {channels[channel]}. "
            "If it has a new sensor, run `spanwatch sensor replace`.",
        )
        for channel, cause in sorted(faults.items())
    )
