"""The ranked portfolio as a self-contained page."""

from pathlib import Path

from spanwatch.triage.results import ADVICE, CAUTION, Portfolio
from spanwatch.web.templating import environment, stylesheet
from spanwatch_models.files import whole_file

LARGEST_ETA = 2.5  # the right end of an interval's bar


def write_page(portfolio: Portfolio, path: Path) -> None:
    page = environment(Path(__file__).parent).get_template("portfolio.html")
    text = page.render(portfolio=portfolio, stylesheet=stylesheet(), advice=ADVICE, caution=CAUTION, percent=_percent)
    with whole_file(path) as file:
        file.write(text.encode())


def _percent(eta: float) -> float:
    return round(100 * min(eta / LARGEST_ETA, 1), 1)
