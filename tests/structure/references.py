"""A five-span bridge, and any girder without shear deformation as PyNiteFEA solves it."""

import numpy as np

from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder

FIVE_SPANS = Girder(
    spans_m=(20.0, 27.5, 27.5, 27.5, 20.0),
    youngs_modulus_pa=3.5e10,
    density_kg_m3=2500.0,
    area_m2=8.0,
    inertia_vertical_m4=0.87,
    torsion_constant_m4=2.0,
    polar_inertia_m4=80.0,
    support_torsion_nm_per_rad=4e9,
)


def edge_sensors(girder):
    """Two a span, on alternate edges."""
    positions_m = (girder.supports_m[:-1, None] + np.outer(girder.spans_m, [0.3, 0.7])).ravel()
    return [Sensor(float(position_m), 4.0 * (-1) ** i) for i, position_m in enumerate(positions_m)]


def site_text(girder=FIVE_SPANS, extra="", top_hz=10):
    keys = ("youngs_modulus_pa", "density_kg_m3", "area_m2", "inertia_vertical_m4", "torsion_constant_m4")
    values = "".join(f"{key} = {getattr(girder, key)}\n" for key in (*keys, "polar_inertia_m4"))
    channels = "".join(
        f'[[channels]]\nname = "A{i}"\nposition_m = {sensor.position_m}\noffset_m = {sensor.offset_m}\n'
        for i, sensor in enumerate(edge_sensors(girder), 1)
    )
    return (
        f'[site]\nid = "test"\n[identification]\nmax_frequency_hz = {top_hz}\n{channels}'
        f"[bridge]  # from drawing 7\nspans_m = {list(girder.spans_m)}\n{values}"
        f"support_torsion_nm_per_rad = {girder.support_torsion_nm_per_rad}\n{extra}"
    )


def pynite_modes(girder, sensors, count, elements_per_span):
    """Frequencies (modes,) and shapes (modes, sensors). Sensors must sit on nodes."""
    from Pynite import FEModel3D

    model, nodes_m = FEModel3D(), girder.divide(elements_per_span)
    middles_m = (nodes_m[:-1] + nodes_m[1:]) / 2
    modulus = girder.modulus_pa(middles_m)
    names = ("area_m2", "inertia_lateral_m4", "inertia_vertical_m4", "polar_inertia_m4", "torsion_constant_m4")
    area, lateral, vertical, polar, torsion = (girder.along(name, middles_m) for name in names)
    density = girder.along("density_kg_m3", middles_m)
    sways = girder.inertia_lateral_m4 is not None
    for i, position_m in enumerate(nodes_m):
        model.add_node(f"N{i}", position_m, 0, 0)
        model.def_support(f"N{i}", support_DX=True, support_DZ=not sways, support_RY=not sways)
    for i in range(len(middles_m)):
        # PyNite has one J for torsional stiffness and inertia, so G carries their ratio.
        shear_modulus = modulus[i] / (2 + 2 * girder.poisson_ratio) * torsion[i] / polar[i]
        model.add_material(f"M{i}", modulus[i], shear_modulus, girder.poisson_ratio, density[i])
        model.add_section(f"S{i}", area[i], lateral[i] if sways else 1.0, vertical[i], polar[i])
        model.add_member(f"E{i}", f"N{i}", f"N{i + 1}", f"M{i}", f"S{i}")
    springs = {"DY": "vertical_n_per_m", "DZ": "lateral_n_per_m", "RX": "torsion_nm_per_rad"}
    for freedom, name in (springs | {"RZ": "rotation_nm_per_rad"}).items():
        for support, stiffness in enumerate(girder.springs(f"support_{name}")):
            if stiffness:
                model.def_support_spring(f"N{support * elements_per_span}", freedom, min(stiffness, 1e17))
    model.add_member_self_weight("FY", 1)
    model.add_load_combo("Mass", {"Case 1": 1})
    model.analyze_modal(count, "Mass", "Y", gravity=1, check_stability=False)

    def reading(sensor, mode):
        node = model.nodes[f"N{np.abs(nodes_m - sensor.position_m).argmin()}"]
        up, sideways, twist = (getattr(node, freedom)[f"Mode {mode + 1}"] for freedom in ("DY", "DZ", "RX"))
        # With Y up and Z sideways, a twist about X lowers the side of positive Z.
        return up - sensor.offset_m * twist if sensor.direction == "vertical" else sideways + sensor.height_m * twist

    return np.array(model.frequencies), np.array([[reading(s, mode) for s in sensors] for mode in range(count)])
