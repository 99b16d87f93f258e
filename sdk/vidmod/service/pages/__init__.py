"""The reviewers' pages: their static files, and the previews that they play."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
