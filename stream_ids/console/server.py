"""The HTTP server: routes, the guard in front of them, and what is shown when something fails."""

import asyncio
import logging
import re
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError
from redis import RedisError

from stream_ids.alerts.reports.words import endpoint
from stream_ids.console import incidents, models, overview, rules
from stream_ids.console.guard import HEADERS, Guard, is_cross_site
from stream_ids.console.site import Fields, Site, redirect
from stream_ids.errors import SettingsError, StreamIdsError
from stream_ids.runtime.settings import Settings

log = logging.getLogger(__name__)
# aiohttp's error for a malformed request quotes it, and so perhaps the token.
log.addFilter(
    lambda line: not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))
)

MAX_REQUEST_BYTES = 256 << 10
FOLLOW_EVERY_S = 5

View = Callable[[Site, Fields], web.Response]
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

PAGES: dict[str, View] = {
    "/": overview.show,
    "/incidents": incidents.search,
    "/incidents/{id}": incidents.show,
    "/next": incidents.next_to_review,
    "/blocklist.txt": incidents.blocks,
    "/rules": rules.listing,
    "/rules/new": rules.draft,
    "/models": models.show,
}
ACTIONS: dict[str, View] = {
    "/incidents/{id}/mark": incidents.mark,
    "/rules/new": rules.add,
    "/rules/delete": rules.delete,
}


async def _fields(request: web.Request) -> Fields:
    if request.method != "POST":
        return {**request.query, **request.match_info}
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType(text="Send the fields as a URL-encoded form.")
    try:
        form = await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form is not UTF-8.") from None
    return {name: str(value) for name, value in form.items()} | dict(request.match_info)


class Server:
    def __init__(self, settings: Settings, host: str) -> None:
        self._guard = Guard(settings, host)
        self._site = Site(settings, signs_in=self._guard.has_token)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._filter], client_max_size=MAX_REQUEST_BYTES)
        app.add_routes([web.get(path, self._handler(view)) for path, view in PAGES.items()])
        app.add_routes([web.post(path, self._handler(view)) for path, view in ACTIONS.items()])
        app.router.add_get("/static/{name}", self._static, name="static")
        app.router.add_post("/sign-in", self._sign_in, name="login")
        app.router.add_post("/sign-out", self._sign_out)
        app.on_response_prepare.append(self._add_headers)
        app.cleanup_ctx.append(self._following)
        return app

    def _handler(self, view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(view, self._site, await _fields(request))

        return handle

    @web.middleware
    async def _filter(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._guard.knows_host(request):
            advice = "Open the console as localhost, or set STREAM_IDS_CONSOLE_TOKEN."
            return web.Response(status=403, text=f"Unknown host name. {advice}\n")
        if request.method not in ("GET", "HEAD") and is_cross_site(request):
            return web.Response(status=403, text="Requests from other sites are refused.\n")
        public = request.match_info.route.name in ("static", "login")
        if not public and not self._guard.admits(request):
            return self._ask_for_token(request.raw_path if request.method == "GET" else "/")
        try:
            return await handler(request)
        except web.HTTPClientError as error:
            return self._site.page(
                "problem.html", error.status, title=error.reason, text=error.text
            )
        except RedisError as error:
            return self._site.page(
                "outage.html", 503, cause=str(error), posted=request.method == "POST"
            )
        except StreamIdsError as error:
            return self._site.page("problem.html", 500, title="Cannot go on", text=str(error))

    def _ask_for_token(self, then: str, wrong: bool = False) -> web.Response:
        response = self._site.page("sign_in.html", 401, then=then, wrong=wrong)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def _sign_in(self, request: web.Request) -> web.Response:
        fields = await _fields(request)
        then = fields.get("then", "/")
        if not self._guard.is_token(fields.get("token", "")):
            log.warning("A wrong token came from %s", request.remote)
            return self._ask_for_token(then, wrong=True)
        response = redirect(then if re.fullmatch(r"/(\w[!-~]*|\?[!-~]*)?", then, re.ASCII) else "/")
        self._guard.open_session(request, response)
        return response

    async def _sign_out(self, _: web.Request) -> web.Response:
        response = redirect("/")
        response.del_cookie(self._guard.cookie)
        return response

    async def _static(self, request: web.Request) -> web.Response:
        return self._site.static(request.match_info["name"])

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def _following(self, _: web.Application) -> AsyncIterator[None]:
        """Keep up while nobody is looking, so that the next page has little to catch up on."""

        async def follow() -> None:
            while True:
                with suppress(RedisError, StreamIdsError):  # each page says so itself
                    await asyncio.to_thread(self._site.index.refresh)
                await asyncio.sleep(FOLLOW_EVERY_S)

        task = asyncio.create_task(follow())
        yield
        task.cancel()


@contextmanager
def serving(settings: Settings, host: str = "127.0.0.1", port: int = 8080) -> Iterator[str]:
    """Run the console on a thread, and yield its URL."""
    application = Server(settings, host).application()
    runner = web.AppRunner(application, access_log=None, logger=log, shutdown_timeout=2)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="console", daemon=True)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(_listen(runner, host, port), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _listen(runner: web.AppRunner, host: str, port: int) -> str:
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        place = endpoint(host, port)
        raise SettingsError(f"cannot listen on {place}: {error.strerror}; see --port") from None
    return f"http://{endpoint(host, runner.addresses[0][1])}"
