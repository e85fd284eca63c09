"""The interactive reference. Its URLs are relative, so it works behind any path prefix."""

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

ASSETS_PATH = "static-offline-docs"


def add_docs_routes(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    async def get_docs_page() -> Response:
        return get_swagger_ui_html(
            title="unshade API",
            openapi_url="docs/openapi.json",
            swagger_js_url=f"{ASSETS_PATH}/swagger-ui-bundle.js",
            swagger_css_url=f"{ASSETS_PATH}/swagger-ui.css",
            swagger_favicon_url=f"{ASSETS_PATH}/favicon.png",
            swagger_ui_parameters={"validatorUrl": None},
        )

    # /openapi.json has no `servers`, because client generators mishandle a relative one.
    @app.get("/docs/openapi.json", include_in_schema=False)
    async def get_docs_schema() -> Response:
        return JSONResponse(app.openapi() | {"servers": [{"url": ".."}]})
