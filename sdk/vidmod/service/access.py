"""What routes ask for: the running service, and a caller of the right role."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from vidmod.review.tokens import Caller, Role
from vidmod.service.state import Service


class Needs(HTTPBearer):
    """The caller, who must have one of these roles or be an admin. `gate.py` has found them."""

    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="token", description="From `vidmod token add`.")
        self.roles: tuple[Role, ...] = (*roles, "admin")

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        caller: Caller = request.state.caller
        if caller.role not in self.roles:
            needed = " or ".join(self.roles)
            raise HTTPException(403, f"this needs the role {needed}, and yours is {caller.role}.")
        return caller


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]
Anyone = Annotated[Caller, Depends(Needs("submit", "review"))]
Submitter = Annotated[Caller, Depends(Needs("submit"))]
Reviewer = Annotated[Caller, Depends(Needs("review"))]
Admin = Annotated[Caller, Depends(Needs())]
