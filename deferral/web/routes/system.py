"""Routes for the dashboard page, sign-in, health and metrics."""

from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import FileResponse, RedirectResponse, Response

from deferral.model.errors import InvalidArgument
from deferral.monitoring import prometheus
from deferral.monitoring.diagnosis import find_stranded_tasks
from deferral.monitoring.health import get_health
from deferral.store import change_feed, queries
from deferral.web import cookies, tokens
from deferral.web.dependencies import AdminPrincipal, AppStateDependency, CurrentPrincipal, JsonBody
from deferral.web.serializers import build_json_response, serialize_value

STATIC_DIRECTORY = Path(__file__).parent.parent / "static"
_MAX_STRANDED_TASKS = 20

router = APIRouter()


@router.get("/")
async def get_dashboard() -> Response:
    """Needs no authentication, like the static files: the page contains no task data."""
    return FileResponse(STATIC_DIRECTORY / "index.html")


@router.get("/api/sign-in")
async def get_sign_in_status(request: Request, app_state: AppStateDependency) -> Response:
    """`error` is the reason that the token in the request's cookie is rejected, if it has one."""
    error_message = None
    if app_state.uses_builtin_tokens and cookies.read_token(request):
        try:
            await app_state.get_principal(request)
        except tokens.AuthenticationError as error:
            error_message = str(error)
    return build_json_response({"by_token": app_state.uses_builtin_tokens, "error": error_message})


@router.get("/api/me")
async def get_current_principal(principal: CurrentPrincipal) -> Response:
    return build_json_response(serialize_value(principal))


@router.get("/livez")
async def check_liveness() -> Response:
    return build_json_response({"status": "ok"})


@router.get("/healthz")
@router.get("/readyz")
def check_database(app_state: AppStateDependency) -> Response:
    """Report whether the database is reachable. Unauthenticated, because load balancers have no token."""
    app_state.database.run_query(change_feed.get_current_cursor)
    return build_json_response({"status": "ok"})


@router.get("/api/health")
def get_engine_health(app_state: AppStateDependency, _: AdminPrincipal) -> Response:
    report, pools = get_health(app_state.database), app_state.database.run_query(queries.list_pools)
    pool_usage = [{"name": name, "size": size, "used": used_count} for name, size, used_count in pools]
    return build_json_response({"ok": report.ok, **serialize_value(report), "pools": pool_usage})


@router.get("/api/stranded")
def list_stranded_tasks(app_state: AppStateDependency, _: AdminPrincipal) -> Response:
    return build_json_response(serialize_value(find_stranded_tasks(app_state.database, _MAX_STRANDED_TASKS)))


@router.get("/metrics")
def get_metrics(app_state: AppStateDependency, _: AdminPrincipal) -> Response:
    return Response(prometheus.render_metrics(app_state.database), media_type=prometheus.CONTENT_TYPE)


def build_sign_in_router(secret: str) -> APIRouter:
    """Build the routes for built-in tokens. A host application that passes `authenticate` has its own."""
    sign_in_router = APIRouter()

    def set_token_cookie(request: Request, response: Response, token: str) -> Response:
        cookies.store_token(request, response, token, tokens.verify_token(token, secret).remaining_seconds)
        return response

    @sign_in_router.get("/login")
    async def sign_in_with_link(request: Request, token: str = "") -> Response:
        """Redirect, so that the token does not remain in the address bar."""
        try:
            return set_token_cookie(request, RedirectResponse("./", 303), token.strip())
        except tokens.AuthenticationError:
            return RedirectResponse("./#/?link=refused" if token else "./", 303)

    @sign_in_router.post("/login")
    async def sign_in(request: Request, body: JsonBody) -> Response:
        if not isinstance(body, dict) or not isinstance(body.get("token"), str):
            raise InvalidArgument('the body must be {"token": "..."}')
        # The input may be a complete login URL or header value, with line breaks from a terminal.
        token = "".join(body["token"].split()).rpartition("token=")[2].removeprefix("Bearer").strip("\"'")
        return set_token_cookie(request, build_json_response({}), token)

    @sign_in_router.post("/logout")
    async def sign_out(request: Request) -> Response:
        response = build_json_response({})
        cookies.delete_token(request, response)
        return response

    return sign_in_router
