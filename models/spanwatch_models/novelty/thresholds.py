"""When a deviation counts, and how it is worded: the same for a live deck and for a table of frequencies."""

from math import expm1

POOR_FIT = 3.0  # χ² per degree of freedom
STILL_POOR = 0.7  # the share of a limit that keeps an alarm, so that it does not flap
PERSISTENCE = 2  # windows in a row
# On measured structures, wind and traffic upset the modes for hours. A mild, unexplained change must outlast that.
GROSS_MISFIT, PASSING_SPELL_H = 4.0, 12.0
# A change of the structure shows in several modes. What the others must still show when the oddest is left out:
CORROBORATING_GAIN, CORROBORATING_MISFIT = 7.0, 0.6


def poor_chi_square(degrees: int) -> float:
    return POOR_FIT * degrees + 25  # the constant keeps chance away when there are few degrees


def percent(share: float) -> str:
    return f"{100 * share:.0f}" if abs(share) >= 0.0995 else f"{100 * share:.1f}"


def moved(log_shift: float) -> str:
    return f"{percent(abs(expm1(log_shift)))} % {'lower' if log_shift < 0 else 'higher'}"
