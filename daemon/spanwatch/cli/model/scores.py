"""Prints a surrogate's scores, and where its modes came from."""

from typing import TYPE_CHECKING

import click

from spanwatch.cli.common import print_table

if TYPE_CHECKING:
    from spanwatch_models.surrogate.card import Card, ModeScore


def print_pairs(card: "Card") -> None:
    rows = [
        (
            pair.source_mode,
            f"{pair.source_frequency_hz:.2f}",
            pair.label,
            f"{pair.frequency_hz:.2f}",
            _cell(pair.mac, ".2f"),
        )
        for pair in card.pairs
    ]
    if rows:
        print_table(("Source mode", "Hz", "Target mode", "Hz", "MAC"), rows)
        click.echo()


def print_scores(card: "Card", scores: tuple["ModeScore", ...]) -> None:
    print_table(
        ("Mode", "Hz", "R²", "Worst MAC", "MAC, 5th percentile", "Error of a change"),
        (
            (
                score.label,
                f"{score.frequency_hz:.3f}",
                *(f"{figure:.4f}" for figure in (score.r2, score.worst_mac, score.mac_p05)),
                _cell(score.change_error, ".1%"),
            )
            for score in scores
        ),
    )
    for mode in card.left_out:
        click.echo(f"Left out: {mode.label} at {mode.frequency_hz:.2f} Hz, since {mode.reason}.")
    click.echo(f"Source: {card.source}." + f" Fitted on {card.runs} runs." * bool(card.runs))
    click.echo(f"It serves region factors from {_range(card, card.bounds)}.")
    if card.run_bounds:
        click.echo(f"Your runs cover {_range(card, card.run_bounds)} in every region.")


def _range(card: "Card", bounds: tuple[tuple[float, ...], ...]) -> str:
    regions = sum(parameter.kind == "region" for parameter in card.parameters)
    return f"{max(bounds[0][:regions]):.2f} to {min(bounds[1][:regions]):.2f}"


def _cell(figure: float | None, style: str) -> str:
    return "–" if figure is None else format(figure, style)
