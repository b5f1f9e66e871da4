"""The decks of a viaduct carry the same vehicles, and shake each other a little through the piers that they share."""

from collections.abc import Iterable, Sequence

import numpy as np

from spanwatch_drivers.simulated.deck import BuiltDeck, TrueModes
from spanwatch_models.arrays import Array

AT_END_LOAD = 0.4  # a half sine at the load point nearest to a pier


class Row:
    """Decks end to end. Equal modes of two neighbours lie `coupling` apart in frequency, as a share, once joined."""

    def __init__(self, decks: Sequence[BuiltDeck], coupling: float) -> None:
        self.decks, self._coupling = decks, coupling
        starts_m = np.cumsum([0, *(deck.plan.girder.length_m for deck in decks[:-1])])
        self.loads_m = np.concatenate([start_m + deck.loads_m for start_m, deck in zip(starts_m, decks, strict=True)])
        self.span_masses_kg = np.concatenate([np.full(len(deck.loads_m), deck.span_mass_kg) for deck in decks])
        self.columns = [column for deck in decks for column in deck.plan.columns]
        self.max_frequency_hz = decks[0].plan.max_frequency_hz

    def modes(self, apart: Sequence[TrueModes]) -> TrueModes:
        """The modes of the whole row, from each deck's own. A pier that yields to one deck moves the next."""
        if len(apart) == 1:
            return apart[0]
        from scipy.linalg import block_diag  # 20 MB, which the recorder of a continuous bridge is spared

        labels = [label for modes in apart for label in modes.labels]
        families, deck = np.array([label.family for label in labels]), _deck_of_each_mode(apart)
        near, far = np.vstack([_reactions(modes) for modes in apart]).T
        shared = np.outer(far, near) * (deck[:, None] + 1 == deck) * (families[:, None] == families)
        periods_s = 1 / np.concatenate([modes.frequencies_hz for modes in apart])
        flexibility = np.outer(periods_s, periods_s) * (np.eye(len(deck)) + self._coupling * (shared + shared.T))
        squares, mixes = np.linalg.eigh(flexibility)
        return TrueModes(
            labels=tuple(labels[mode] for mode in np.abs(mixes).argmax(axis=0)),
            frequencies_hz=squares**-0.5,
            damping_ratios=np.concatenate([modes.damping_ratios for modes in apart]) @ mixes**2,
            shapes=mixes.T @ block_diag(*(modes.shapes for modes in apart)),
            at_loads=mixes.T @ block_diag(*(modes.at_loads for modes in apart)),
            ground_kg=np.concatenate([modes.ground_kg for modes in apart]) @ mixes,
        )


def rows_of(decks: Iterable[BuiltDeck], coupling: float) -> list[Row]:
    """The decks come in order along each bridge."""
    rows: list[list[BuiltDeck]] = []
    for deck in decks:
        if not deck.plan.girder.first_span:
            rows.append([])
        rows[-1].append(deck)
    return [Row(row, coupling) for row in rows]


def _deck_of_each_mode(apart: Sequence[TrueModes]) -> Array:
    return np.repeat(range(len(apart)), [len(modes.labels) for modes in apart])


def _reactions(modes: TrueModes) -> Array:
    """(modes, 2): how hard each presses on the deck's two end piers. A simple span's first mode gives about 1."""
    ends = modes.at_loads[:, [0, -1]] / np.abs(modes.at_loads).max(axis=1, keepdims=True)
    return np.asarray(np.clip(ends / AT_END_LOAD, -1, 1))
