import numpy as np
import pytest

from spanwatch.triage.model import train_triage


def factors(table):
    """Depth goes with span, `spare` does nothing, and stirrups double the shear factor."""
    has_stirrups = np.asarray(table["stirrups"]) == "Yes"
    return {
        "bending": 18 * table["depth"] / table["span"] * table["strength"] / table["load"],
        "shear": 1.4 * (1 + has_stirrups) * table["strength"] ** 0.5 / table["load"] ** 0.5,
    }


def bridges(rows, seed):
    rng = np.random.default_rng(seed)
    span = rng.uniform(10, 40, rows)
    table = {"span": span, "depth": span / rng.uniform(13, 17, rows), "strength": rng.uniform(1, 3, rows)}
    table |= {"load": rng.uniform(1.5, 2, rows), "spare": rng.uniform(-1, 1, rows)}
    return table | {"stirrups": rng.choice(["None", "Yes"], rows), "lanes": np.full(rows, 2)}


@pytest.fixture(scope="session")
def truth():
    return factors


@pytest.fixture(scope="session")
def draw():
    return bridges


@pytest.fixture(scope="session")
def model():
    table = bridges(1000, 0)
    return train_triage(table | factors(table), targets=["bending", "shear"])


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("triage") / "model.onnx"
    model.save(path)
    return path
