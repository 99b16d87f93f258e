"""Serving the pages' own files. They hold no data, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Only these names are served, so no path in a request ever reaches the file system.
_FILES = {p.relative_to(_FOLDER).as_posix(): p for p in _FOLDER.rglob("*") if p.suffix in _TYPES}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "media-src blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser then refuses to turn any string into markup, should a script ever try.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}

router = APIRouter()


@router.api_route("/", methods=["GET", "HEAD"])
def front_page() -> Response:
    return static_file("index.html")


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
def static_file(name: str) -> Response:
    if (path := _FILES.get(name)) is None:
        raise HTTPException(404, "The pages have no such file.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
