"""What the `model` commands do on a site with several decks."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import print_json
from spanwatch_models.errors import InputError

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck, Site


def report_each(
    site: "Site", deck_id: str | None, groups: Sequence[Sequence["Deck"]], as_json: bool, work: Callable[["Deck"], Any]
) -> None:
    """Do the work on the first deck of each group. It returns its report, and unless `as_json` prints it."""
    is_one, reports = bool(deck_id) or len(site.all_decks) == 1, list[dict[str, Any]]()
    for group in groups:
        ids = [deck.id for deck in group]
        if not is_one and not as_json:
            click.echo(f"{chr(10) * bool(reports)}Deck{'s' * (len(ids) > 1)} {', '.join(ids)}")
        try:
            reports.append({"decks": ids} | work(group[0]))
        except InputError as error:
            raise error if is_one else InputError(f"Deck {ids[0]}: {error}") from None
    if as_json:
        print_json(reports[0] if is_one else {"models": reports})
