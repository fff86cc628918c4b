"""OAuth for one HTTP server, on the MCP SDK's client: it discovers, registers, refreshes and stores."""

from collections.abc import Sequence
from dataclasses import replace

import httpx2
from mcp.client.oauth import (
    AuthContext,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    ServerSettingsLookup,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from my_agent.i18n import msg, tr
from my_agent.mcp.config import OAuthOptions
from my_agent.mcp.host import Host, open_browser
from my_agent.mcp.transport import Routes
from my_agent.models.errors import UsageError
from my_agent.ports import Warn

LOGIN_SECONDS = 300


class Login:
    """The stored login for a URL. Only `sign_in` opens a browser: a request that needs one fails instead."""

    def __init__(self, url: str, options: OAuthOptions, host: Host) -> None:
        self._url = url
        self._options = options
        self._host = host
        self._issuer = options.issuer
        try:
            self._base = _settings(options)
            self._clientless = self._auth({url: self._base})
            self.auth = self._auth(self._look_up)
        except ValueError as error:
            raise UsageError(msg("its `oauth` settings cannot be used: {error}", error=error)) from None

    async def sign_in(self, challenge: Challenge | None, tell: Warn) -> None:
        async def open_url(url: str) -> None:
            text = tr("Log in in your browser. If none opens, visit this address on this machine: {url}", url=url)
            tell(text)
            open_browser(url)

        try:
            if self._options.client_id and not await self._known_issuer():
                self._issuer = (await self._clientless.discover()).authorization_server.issuer
            await authorize_in_browser(self.auth, challenge, open_url=open_url, timeout=LOGIN_SECONDS)
        except OAuthError as error:
            raise UsageError(tr("The login failed: {cause}", cause=explain_oauth(error))) from None

    async def sign_out(self) -> bool | None:
        """Forget the login. Returns whether the server revoked the tokens too; None if there were none."""
        try:
            return await self.auth.delete_tokens() if await self._clientless.get_tokens() else None
        except OAuthError as error:
            raise UsageError(tr("The logout failed: {cause}", cause=explain_oauth(error))) from None

    async def has_lapsed(self) -> bool:
        """Whether the user had logged in to a server that has just refused."""
        return bool(await self._clientless.get_tokens())

    def wider(self, scopes: Sequence[str]) -> Challenge:
        """A challenge like a server's, which adds these scopes to those already granted."""
        return Challenge(server_url=self._url, params={"error": "insufficient_scope", "scope": " ".join(scopes)})

    async def _known_issuer(self) -> str:
        """The issuer of the first login. A client's secret goes only there, whatever the server names later."""
        tokens = None if self._issuer else await self._clientless.get_tokens()
        return tokens.authorization_server.issuer if tokens else self._issuer

    async def _look_up(self, _: AuthContext) -> ServerSettings:
        options = self._options
        if tokens := await self._clientless.get_tokens():
            self._host.learn_secrets((tokens.access_token, tokens.refresh_token or ""))
        if not (options.client_id and (issuer := await self._known_issuer())):
            return self._base
        secret = options.client_secret or None
        client = RegisteredClient(issuer=issuer, client_id=options.client_id, client_secret=secret)
        return replace(self._base, client=client)

    def _auth(self, settings: ServerSettingsLookup | dict[str, ServerSettings]) -> UserAuth:
        app = OAuthApp(
            "my-agent",
            store=_Store(self._host),
            client_metadata_url=self._options.client_metadata_url or None,
            server_settings=settings,
            http_client_factory=lambda: httpx2.AsyncClient(transport=Routes(), timeout=30),
        )
        return app.auth(self._url, user_id="local")


def explain_oauth(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return msg(
            "{issuer} does not register clients by itself. Register one there, and set `oauth.client_id`.",
            issuer=error.issuer,
        )
    return f"{error} ({error.description[:300]})" if error.description else str(error)


def _settings(options: OAuthOptions) -> ServerSettings:
    if options.client_id:
        # Registered by hand, so the address cannot depend on the issuer. With a port it is the one Claude Code uses.
        redirect = f"http://{'localhost' if options.callback_port else '127.0.0.1'}:{options.callback_port}/callback"
    else:
        redirect = f"http://127.0.0.1:{options.callback_port}/{{issuer_hash}}/callback"
    return ServerSettings(
        issuer=options.issuer or None,
        scopes=options.scopes,
        redirect_uri=redirect,
        allow_fixed_redirect_uri=bool(options.client_id),
    )


class _Store(FileOAuthStore):
    """Versioned login records. The folder is made at the first login, so a read-only home works until then."""

    def __init__(self, host: Host) -> None:
        super().__init__(host.tokens_dir, encryption_key=None)
        self._folder = host.tokens_dir

    async def get(self, key: StoreKey) -> str | None:
        return await super().get(key) if self._folder.is_dir() else None
