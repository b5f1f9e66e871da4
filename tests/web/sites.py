"""Site files of each shape that the page must serve."""

from urllib.request import ProxyHandler, build_opener

from long_record import fill
from spanwatch.demo.sample import shipped
from spanwatch.settings.site import load_site

SAMPLE = shipped("site.toml").decode().replace('driver = "simulated"', "")
VIADUCT = SAMPLE.replace("regions_per_span = 4", 'joints = "all"\nregions_per_span = 4').replace(
    "[20.0, 27.5, 27.5, 27.5, 20.0]", "[20.0, 27.5, 27.5, 27.5, 20.0, 15.0]"
)
NO_MODEL = '[site]\nid = "weir"\n' + "".join(f'[[channels]]\nname = "{name}"\n' for name in ("A1", "A2", "A3"))
ARCH = NO_MODEL + '[model]\nparameters = [{name = "rib", label = "North arch rib"}, "hanger 4", "pier"]\n'


def fetch(address):
    with build_opener(ProxyHandler({})).open(address) as answer:
        return answer.read().decode()


def filled_site(folder, text, windows, spells=(), end=None, modes=4):
    """The site, and each window's start."""
    folder.mkdir(exist_ok=True)
    (folder / "site.toml").write_text(text, encoding="utf-8")
    site = load_site(folder / "site.toml")
    return site, fill(site, windows, spells, end, modes) if windows else []
