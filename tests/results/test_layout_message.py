import pytest

from results.support import MQTT, published
from spanwatch import load_site
from spanwatch.messages import site_layout
from spanwatch.store.outbox import Outbox

VIADUCT = """
[site]
id = "weir"
name = "Weir viaduct"
[bridge]
spans_m = [20, 30, 40]
joints = "all"
regions_per_span = 2
youngs_modulus_pa = 3.5e10
density_kg_m3 = 2500
area_m2 = 8
inertia_vertical_m4 = 3
[[channels]]
name = "A1"
position_m = 10
[[channels]]
name = "A2"
position_m = 70
"""


def test_places_and_numbers_run_along_the_whole_viaduct(tmp_path):
    (tmp_path / "site.toml").write_text(VIADUCT + MQTT)
    site = load_site(tmp_path / "site.toml")
    with Outbox(site) as outbox:
        outbox.add_layout(site_layout(site))

    (layout,) = published(site, "layout")

    last = layout["decks"][-1]
    assert (layout["name"], layout["spans_m"], last["start_m"]) == ("Weir viaduct", [20, 30, 40], pytest.approx(50))
    assert [(r["region"], r["span"], r["from_m"], r["to_m"]) for r in last["regions"]] == [
        (5, 3, 50, 70),
        (6, 3, 70, 90),
    ]
    assert last["channels"][0]["position_m"] == 70
