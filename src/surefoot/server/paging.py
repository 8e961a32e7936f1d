"""Paging through a Link header."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Request

from surefoot.web.routing import Json

Limit = Annotated[int, Query(ge=1, le=1000)]
IdCursor = Annotated[str | None, Query(pattern=r"^[0-9A-Z]{26}$", description="From the Link header.")]
TimeCursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,12}(\.[0-9]{1,20})?_[0-9A-Z-]{1,40}$", description="From the Link header.")
]


def linked(request: Request, body: object, cursor: str | None, parameter: str = "cursor") -> Json:
    """A page, with a link to the next one if there is a `cursor`."""
    if cursor is None:
        return Json(body)
    following = request.url.include_query_params(**{parameter: cursor})
    # The link has no host, so that it is right behind a proxy too.
    return Json(body, headers={"Link": f'<{quote(following.path)}?{following.query}>; rel="next"'})
