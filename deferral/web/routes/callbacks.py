"""The routes behind `context.create_callback_url()`. They take no credential but the token in the path."""

from typing import Annotated

from fastapi import APIRouter, Depends
from starlette.responses import Response

from deferral.model import encryption
from deferral.model.callback_tokens import CallbackToken
from deferral.store import callback_urls
from deferral.web.dependencies import AppStateDependency, JsonBody
from deferral.web.serializers import build_json_response

router = APIRouter(prefix="/callbacks/{token}")


def _verify_token(app_state: AppStateDependency, token: str) -> CallbackToken:
    return callback_urls.verify_token(app_state.database, token)


# It precedes the body in each signature, so that no body is read without a valid token.
VerifiedToken = Annotated[CallbackToken, Depends(_verify_token)]


@router.post("")
def resume_wait(app_state: AppStateDependency, verified_token: VerifiedToken, payload: JsonBody) -> Response:
    stored_payload = encryption.dump_value(payload, "the body")
    return build_json_response(
        {"status": callback_urls.resume_wait(app_state.database, verified_token, stored_payload)}
    )


@router.post("/heartbeat")
def record_heartbeat(app_state: AppStateDependency, verified_token: VerifiedToken) -> Response:
    callback_urls.record_heartbeat(app_state.database, verified_token)
    return build_json_response({"status": "recorded"})
