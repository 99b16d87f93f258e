"""Receiving a form with one file, which goes straight to its place on the disk."""

import hashlib
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

from anyio import to_thread
from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from vidmod.service.state import Service
from vidmod.storage.media_folder import sync_folder

F = TypeVar("F", bound=BaseModel)

_MOST_FIELD_BYTES, _MOST_PARTS = 128 << 10, 64  # for all of a form but its file
_MOST_NAME_CHARACTERS = 255
_BLOCK_BYTES = 1 << 20


@dataclass
class Upload(Generic[F]):
    path: Path
    name: str
    sha256: str
    size: int
    fields: F
    is_kept: bool = False  # Unless this is set, the file is deleted when the request ends.


def form_of(fields: type[BaseModel]) -> dict[str, Any]:
    """What a route that calls `receiving` must add to the OpenAPI schema."""
    schema = fields.model_json_schema()
    file = {"type": "string", "format": "binary", "description": "A video, picture or sound file."}
    schema["properties"] = {"file": file, **schema["properties"]}
    schema["required"] = ["file", *schema.get("required", ())]
    content = {"multipart/form-data": {"schema": schema}}
    return {"requestBody": {"required": True, "content": content}}


@asynccontextmanager
async def receiving(
    request: Request, service: Service, fields: type[F], *, is_check: bool = False
) -> AsyncIterator[Upload[F]]:
    """The request's file, safely on disk. Its fields may come in the form or in the query."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, "send the file as the field `file` of a multipart form.")
    most = service.settings.max_bytes
    request.state.most_bytes = most + _MOST_FIELD_BYTES
    if (size := int(request.headers.get("content-length", 0))) > request.state.most_bytes:
        raise _too_large(most)
    admission, upload = service.admission, None
    await to_thread.run_sync(lambda: admission.admit(request.state.caller, size, is_check=is_check))
    with admission.new_file() as path:
        try:
            with path.open("xb") as file:
                form = await _read(request, service, options[b"boundary"], file)
            values = _validated(fields, dict(request.query_params) | form.fields)
            upload = Upload(path, form.name or "upload", form.hash.hexdigest(), form.size, values)
            yield upload
        finally:
            if not (upload and upload.is_kept):
                path.unlink(missing_ok=True)


@contextmanager
def source_of(service: Service, path: Path, *, keep_file: bool) -> Iterator[Path | BinaryIO]:
    """What to give the store: a copy that lasts, or else a file whose path it cannot learn."""
    if keep_file:
        with service.desk.media.keeping(path, service.desk.database) as copy:
            yield copy
    else:
        with os.fdopen(os.open(path, os.O_RDONLY), "rb") as file:
            yield file


async def _read(request: Request, service: Service, boundary: bytes, file: BinaryIO) -> "_Form":
    form, block = _Form(file, service.settings.max_bytes), bytearray()

    def take(data: bytes, is_last: bool) -> None:
        parser.write(data)
        if is_last:
            form.finish()
            sync_folder(service.desk.media.uploads)
        else:
            service.admission.require_disk()

    try:
        parser = MultipartParser(boundary, form.callbacks())
        async for chunk in request.stream():
            block += chunk
            if len(block) >= _BLOCK_BYTES:
                await to_thread.run_sync(take, bytes(block), False)
                block.clear()
        await to_thread.run_sync(take, bytes(block), True)
    except (FormParserError, UnicodeError) as error:
        raise HTTPException(400, "the multipart form is malformed.") from error
    return form


class _Form:
    """Takes the pieces of a form as the parser finds them."""

    def __init__(self, file: BinaryIO, most_bytes: int) -> None:
        self.fields: dict[str, str] = {}
        self.name: str | None = None  # of the file, once its part has begun
        self.hash, self.size = hashlib.sha256(), 0
        self._file, self._most_bytes = file, most_bytes
        self._header, self._value, self._disposition, self._field = b"", b"", b"", ""
        self._parts, self._field_bytes, self._has_ended = 0, 0, False

    def callbacks(self) -> Any:
        return {
            "on_header_field": self._take_header,
            "on_header_value": self._take_value,
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": self._take_data,
            "on_part_end": self._end_part,
            "on_end": self._end,
        }

    def finish(self) -> None:
        if not self._has_ended:
            raise HTTPException(400, "the multipart form is cut short.")
        if self.name is None:
            raise HTTPException(422, "the form has no field `file`.")
        self._file.flush()
        os.fsync(self._file.fileno())

    def _take_header(self, data: bytes, start: int, end: int) -> None:
        self._header += self._counted(data[start:end])

    def _take_value(self, data: bytes, start: int, end: int) -> None:
        self._value += self._counted(data[start:end])

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header = self._value = b""

    def _begin_part(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._field, self._disposition = options.get(b"name", b"").decode(), b""
        self._parts += 1
        if self._parts > _MOST_PARTS or (self._field == "file" and self.name is not None):
            raise HTTPException(422, "the form must have one file, and only a few other fields.")
        if self._field == "file":
            if b"filename" not in options:
                raise HTTPException(422, "`file` must be the file itself, not its path or URL.")
            name = options[b"filename"].decode(errors="replace").replace("\0", "")
            self.name = name[-_MOST_NAME_CHARACTERS:]

    def _take_data(self, data: bytes, start: int, end: int) -> None:
        if self._field != "file":
            return self._take_value(data, start, end)
        self.size += end - start
        if self.size > self._most_bytes:
            raise _too_large(self._most_bytes)
        self.hash.update(piece := memoryview(data)[start:end])
        self._file.write(piece)
        return None

    def _end_part(self) -> None:
        if self._field != "file" and self._value:  # A browser sends a field that was left empty.
            self.fields[self._field] = self._value.decode()
        self._value = b""

    def _end(self) -> None:
        self._has_ended = True

    def _counted(self, data: bytes) -> bytes:
        self._field_bytes += len(data)
        if self._field_bytes > _MOST_FIELD_BYTES:
            detail = f"the form is over {_MOST_FIELD_BYTES:,} bytes without its field `file`."
            raise HTTPException(413, detail)
        return data


def _validated(fields: type[F], values: dict[str, str]) -> F:
    try:
        return fields.model_validate(values)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def _too_large(most_bytes: int) -> HTTPException:
    return HTTPException(413, f"the upload is over {most_bytes:,} bytes, which is the limit.")
