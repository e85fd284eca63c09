"""The editor: a static page that uses only the public API."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_STATIC_DIRECTORY = Path(__file__).parents[1] / "static"
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


def add_page_routes(app: FastAPI) -> None:
    """Serve the editor at `/`, and its modules, styles and images under `/static`."""

    @app.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        headers = {"Content-Security-Policy": _CONTENT_SECURITY_POLICY}
        return FileResponse(_STATIC_DIRECTORY / "index.html", headers=headers)

    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY, check_dir=False))
