"""A Flask app that is closed by default: it answers only to its own names, and its pages load nothing from outside."""

import gzip
from collections.abc import Collection
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request
from jinja2 import FileSystemLoader
from werkzeug.exceptions import HTTPException

from spanwatch.web.templating import OPTIONS, STATIC, TEMPLATES
from spanwatch_models.errors import InputError

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def new_app(allowed_hosts: Collection[str] = (), templates: Path | None = None) -> Flask:
    """An app with no routes yet. Its templates are the shared ones and those in the folder `templates`."""
    app = Flask(__name__, static_folder=STATIC)
    app.jinja_options = OPTIONS | {"loader": FileSystemLoader([TEMPLATES, *filter(None, [templates])])}
    names = {"localhost", *(name.lower() for name in allowed_hosts)}
    app.before_request(lambda: _check_host(names))
    app.after_request(_finish)
    app.register_error_handler(HTTPException, lambda error: _error_page(error.description, error.code))
    app.register_error_handler(InputError, lambda error: _error_page(str(error), 503))
    return app


def _check_host(names: Collection[str]) -> None:
    """A web site can point a name of its own at this server, and then read it. It cannot do so with an address."""
    name = ""
    try:
        name = (urlsplit(f"//{request.headers.get('Host', '')}").hostname or "").rstrip(".")
        ip_address(name)
    except ValueError:
        if name not in names:
            abort(
                400, f"This server does not answer to the name {name!r}. Add it to allowed_hosts, or use its address."
            )


def _finish(response: Response) -> Response:
    response.headers.update(HEADERS)
    if response.mimetype == "text/html":
        response.headers["Cache-Control"] = "no-store"  # a page from the cache would show an old verdict as new
        if response.status_code == 200 and request.accept_encodings["gzip"]:
            response.set_data(gzip.compress(response.get_data(), compresslevel=3))
            response.content_encoding = "gzip"
    return response


def _error_page(message: str, status: int) -> tuple[str, int]:
    return render_template("error.html", message=message, may_pass=status >= 500), status
