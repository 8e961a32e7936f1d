"""Errors as problem+json (RFC 9457), each with a stable code."""

from collections.abc import Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from surefoot.model.errors import InputError, SurefootError
from surefoot.web.routing import Json

STATUS = {
    "bad_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "too_large": 413,
    "invalid": 422,
    "too_many_streams": 429,
    "internal": 500,
    "store": 503,
}
MEDIA_TYPE = "application/problem+json"
_FAULTS_LISTED = 100


class Refusal(SurefootError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def problem(code: str, detail: str, faults: Sequence[str] = ()) -> Json:
    """A code that is not in `STATUS`, such as an application's own, gets 422."""
    status = STATUS.get(code, 422)
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}.get(status)
    return Json(body | ({"faults": list(faults[:_FAULTS_LISTED])} if faults else {}), status, headers, MEDIA_TYPE)


def from_error(error: Exception) -> Json:
    if isinstance(error, SurefootError):
        return problem(error.code, error.in_words or str(error), error.faults if isinstance(error, InputError) else ())
    if isinstance(error, RequestValidationError):
        if advice := _wrong_media_type(error):
            return problem("invalid", advice)
        # Never with the value itself, which may be large or secret.
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:_FAULTS_LISTED]]
        return problem("invalid", f"The request is not valid: {'; '.join(faults)}", faults)
    if isinstance(error, HTTPException):
        code = next((code for code, status in STATUS.items() if status == error.status_code), "bad_request")
        reply = problem(code, error.detail)
        reply.headers.update(error.headers or {})
        return reply
    return problem("internal", "The server failed. The cause is in its log.")


def _wrong_media_type(error: RequestValidationError) -> str | None:
    kinds = {each["type"] for each in error.errors() if each["loc"] == ("body",)}
    if "bytes_type" in kinds:
        return "Send the file's bytes with Content-Type: application/octet-stream"
    if "model_attributes_type" in kinds:
        return "Send a JSON object, with Content-Type: application/json"
    return None


def answer_with_problems(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Json:
        return from_error(error)

    for kind in (SurefootError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)
