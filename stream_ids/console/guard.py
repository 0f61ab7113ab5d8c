"""Who may use the console, and from where."""

import hmac
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import BasicAuth, web

from stream_ids.errors import SettingsError
from stream_ids.runtime.settings import Settings

# Long enough that guessing over the network is hopeless, so nobody needs locking out.
MIN_TOKEN_LENGTH = 16
SESSION_S = 7 * 86_400
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "stream-ids",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_cross_site(request: web.Request) -> bool:
    """Browsers send one of these two headers with every POST; scripts send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


class Guard:
    def __init__(self, settings: Settings, host: str) -> None:
        """Refuses to exist where `host` would let others in without a token."""
        token = (
            settings.console_token.get_secret_value().strip() if settings.console_token else None
        )
        advice = "set STREAM_IDS_CONSOLE_TOKEN, for example to the output of `openssl rand -hex 24`"
        if token is None and not is_loopback(host):
            raise SettingsError(f"{host or 'that address'} is open to other machines; {advice}")
        if token is not None and len(token) < MIN_TOKEN_LENGTH:
            raise SettingsError(f"a token needs {MIN_TOKEN_LENGTH} characters or more; {advice}")
        self._token = _raw(token or "")
        self.has_token = token is not None
        self.cookie = f"{settings.app_id}-session"

    def knows_host(self, request: web.Request) -> bool:
        """A page that rebinds its own name to this machine still sends that name.

        With a token any name will do, as such a page has neither the token nor the cookie.
        """
        try:
            return self.has_token or is_loopback(urlsplit(f"//{request.host}").hostname or "")
        except ValueError:
            return False

    def admits(self, request: web.Request) -> bool:
        if not self.has_token:
            return True
        authorization = request.headers.get("Authorization", "")
        scheme, _, offered = authorization.partition(" ")
        if scheme.lower() == "basic":  # all that many firewalls can send for a block list
            with suppress(ValueError):
                offered = BasicAuth.decode(authorization, "utf-8").password
        return self.is_token(offered) or self._is_session(request.cookies.get(self.cookie, ""))

    def is_token(self, offered: str) -> bool:
        return self.has_token and hmac.compare_digest(
            self._sign(_raw(offered.strip())), self._sign(self._token)
        )

    def open_session(self, request: web.Request, response: web.StreamResponse) -> None:
        """The cookie is a signed expiry time: it hides the token, and dies when that changes."""
        until = str(int(time.time()) + SESSION_S)
        response.set_cookie(
            self.cookie,
            f"{until}.{self._sign(_raw(until))}",
            max_age=SESSION_S,
            httponly=True,
            samesite="Lax",
            secure=request.headers.get("Origin", "").startswith("https:"),
        )

    def _is_session(self, cookie: str) -> bool:
        until, _, signature = cookie.partition(".")
        signed = hmac.compare_digest(_raw(signature), _raw(self._sign(_raw(until))))
        return signed and int(until) > time.time()

    def _sign(self, message: bytes) -> str:
        return hmac.new(self._token, message, "sha256").hexdigest()


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
