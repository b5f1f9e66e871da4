"""Vibration-based bridge monitoring. Names load on first use, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanwatch.analysis import analyse as analyse
    from spanwatch.commissioning.checking import check_site as check_site
    from spanwatch.history.judging import judge_history as judge_history
    from spanwatch.patterns.training import train_patterns as train_patterns
    from spanwatch.settings.site import load_site as load_site
    from spanwatch.triage.model import TriageModel as TriageModel
    from spanwatch.triage.model import train_triage as train_triage
    from spanwatch.triage.plans import plan_analyses as plan_analyses
    from spanwatch.web.report import write_report as write_report
    from spanwatch_drivers.formats.opening import read_recording as read_recording
    from spanwatch_models.errors import InputError as InputError
    from spanwatch_models.inference.published import published_posterior as published_posterior
    from spanwatch_models.modal.identification import identify as identify
    from spanwatch_models.surrogate.runtime import Surrogate as Surrogate

_HOMES = {
    "InputError": "spanwatch_models.errors",
    "Surrogate": "spanwatch_models.surrogate.runtime",
    "TriageModel": "spanwatch.triage.model",
    "analyse": "spanwatch.analysis",
    "check_site": "spanwatch.commissioning.checking",
    "identify": "spanwatch_models.modal.identification",
    "judge_history": "spanwatch.history.judging",
    "load_site": "spanwatch.settings.site",
    "plan_analyses": "spanwatch.triage.plans",
    "published_posterior": "spanwatch_models.inference.published",
    "read_recording": "spanwatch_drivers.formats.opening",
    "train_patterns": "spanwatch.patterns.training",
    "train_triage": "spanwatch.triage.model",
    "write_report": "spanwatch.web.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spanwatch' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
