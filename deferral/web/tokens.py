"""Signed tokens: JWTs whose claims are `sub`, `exp` and, for an admin, `"admin": true`."""

import base64
import datetime as dt
import math
import os

import jwt

from deferral.model.clock import MAX_TIMESTAMP, SECOND, Clock, Duration, to_microseconds
from deferral.model.errors import DeferralError, InvalidArgument, SetupError
from deferral.web.principals import Principal

SECRET_VARIABLE = "DEFERRAL_WEB_SECRET"
DEFAULT_LIFETIME_SECONDS = 12 * 3600

# Pinned, because the algorithm in a token's header is untrusted input.
_ALGORITHM = "HS256"
_MIN_SECRET_LENGTH = 32
_MIN_DISTINCT_CHARACTERS = 8
_SECRET_SUGGESTION = "generate one with: python -c 'import secrets; print(secrets.token_urlsafe(32))'"


class AuthenticationError(DeferralError):
    """The request's credentials are missing, invalid or expired."""


def get_configured_secret() -> str | None:
    secret = os.environ.get(SECRET_VARIABLE)
    return _validate_secret(secret, SECRET_VARIABLE) if secret else None


def resolve_secret(secret: str | None) -> str:
    """Return the validated `secret`, or $DEFERRAL_WEB_SECRET if it is None."""
    if secret is not None:
        return _validate_secret(secret, "secret")
    if (configured_secret := get_configured_secret()) is None:
        raise SetupError(f"{SECRET_VARIABLE} is not set; {_SECRET_SUGGESTION}")
    return configured_secret


def _validate_secret(secret: str, parameter_name: str) -> str:
    """Reject a weak secret, because one token is enough to brute-force it offline."""
    secret = secret.strip()  # a secret read from a file ends in a newline
    if len(secret) < _MIN_SECRET_LENGTH:
        raise SetupError(
            f"{parameter_name} has {len(secret)} characters, and needs at least {_MIN_SECRET_LENGTH}; "
            f"{_SECRET_SUGGESTION}"
        )
    if len(set(secret)) < _MIN_DISTINCT_CHARACTERS or secret[: len(secret) // 2] in secret[1:]:
        raise SetupError(f"{parameter_name} is repetitive, so its entropy is too low; {_SECRET_SUGGESTION}")
    return secret


def _build_key(secret: str) -> jwt.PyJWK:
    return jwt.PyJWK({"kty": "oct", "k": base64.urlsafe_b64encode(secret.encode()).decode()}, _ALGORITHM)


def issue(
    name: str,
    *,
    admin: bool = False,
    lifetime: Duration = DEFAULT_LIFETIME_SECONDS,
    secret: str | None = None,
) -> str:
    """Return a token for the principal `name`, signed with `secret` or else $DEFERRAL_WEB_SECRET."""
    principal = Principal(name, admin)
    if not (duration := to_microseconds(lifetime, "lifetime")):
        raise InvalidArgument("lifetime must be greater than zero")
    expires_at = math.ceil(min(Clock().get_timestamp() + duration, MAX_TIMESTAMP) / SECOND)
    claims = {"sub": principal.name, "admin": principal.admin, "exp": expires_at}
    return jwt.encode(claims, _build_key(resolve_secret(secret)), _ALGORITHM)


def verify_token(token: str, secret: str) -> Principal:
    try:
        key = _build_key(secret)
        claims = jwt.decode(token.encode(), key, [_ALGORITHM], options={"require": ["exp", "sub"]})
        expires_at = dt.datetime.fromtimestamp(int(claims["exp"]), dt.UTC)
        return Principal(claims["sub"], claims.get("admin") is True, expires_at)
    except jwt.ExpiredSignatureError:
        raise AuthenticationError("the token has expired; request a new token") from None
    except jwt.InvalidSignatureError:
        message = "the token is truncated, or was not signed with this server's secret"
        raise AuthenticationError(message) from None
    except jwt.InvalidTokenError, ValueError, TypeError, OverflowError, OSError:
        raise AuthenticationError(
            "the token is not valid; use the complete output of `deferral token NAME`, "
            "or an HS256 JWT with the claims sub and exp"
        ) from None
