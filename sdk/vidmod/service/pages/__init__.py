"""The reviewers' pages: their static files, and the previews that they play."""

from fastapi import APIRouter

from vidmod.service.pages import preview_routes, static_routes

router = APIRouter(include_in_schema=False)
router.include_router(static_routes.router)
router.include_router(preview_routes.router)
