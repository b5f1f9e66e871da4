"""What the served pages and the self-contained files have in common."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from spanwatch_models.files import whole_file

TEMPLATES = Path(__file__).with_name("templates")
STATIC = Path(__file__).with_name("static")
OPTIONS: dict[str, Any] = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}


def write_document(template: Path, path: Path, /, **values: object) -> None:
    """Write a self-contained page from a template that extends document.html."""
    templates = Environment(loader=FileSystemLoader([template.parent, TEMPLATES]), **OPTIONS)
    css = "".join(sheet.read_text(encoding="utf-8") for sheet in sorted(STATIC.glob("*.css")))
    page = templates.get_template(template.name).render(stylesheet=Markup(css), **values)
    with whole_file(path) as file:
        file.write(page.encode())
