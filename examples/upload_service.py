"""An upload hook: a FastAPI service that checks each upload before it is published.

VIDMOD_STORE=store uvicorn upload_service:app
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request, UploadFile

import vidmod

log = logging.getLogger(__name__)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    with vidmod.open() as store:
        store.ready()  # a missing or empty store stops the service now, and not at the first upload
        app.state.store = store
        yield


app = FastAPI(lifespan=lifespan)


# Not `async`: FastAPI then runs it in a thread, and one Store serves them all.
@app.post("/uploads")
def upload(request: Request, file: UploadFile) -> dict[str, str]:
    try:
        verdict: vidmod.Verdict = request.app.state.store.check(file.file)
    except vidmod.VidmodError as error:
        log.exception("cannot check uploads")
        raise HTTPException(503, "Uploads cannot be checked now. Try again later.") from error
    # What matched is for your reviewers. It would teach an uploader how to get past the check.
    log.info("%r: %s", file.filename, verdict.model_dump_json())
    if verdict.status == "error":
        raise HTTPException(422, verdict.error)
    return {"decision": "publish" if verdict.status == "clear" else "review"}
