"""Learning who someone is from an OpenID Connect provider or from GitHub."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from joserfc.errors import JoseError
from pydantic import BaseModel, SecretStr

from paceline.forges.github import github_api_url
from paceline_app.errors import ForbiddenError, RequestError
from paceline_app.settings import Settings
from paceline_app.store.members import handle_from
from paceline_app.store.sessions import Person

_log = logging.getLogger(__name__)


class ProviderError(RequestError):
    status, kind = 502, "provider"


class Attempt(BaseModel):
    """What ties a provider's answer to the browser that asked for it."""

    state: str
    code_verifier: str
    nonce: str | None = None


class _OAuthClient(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    client_id: str
    client_secret: SecretStr

    def begin(self, callback: str) -> tuple[str, Attempt]:
        """Where to send the browser, and what it must bring back."""
        with self._explained():
            begun = self._client().create_authorization_url(callback)
        return begun["url"], Attempt.model_validate(begun)

    def finish(self, callback: str, attempt: Attempt, code: str) -> Person:
        with self._explained():
            client = self._client()
            token = client.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
            return self._identify(client, token, attempt)

    def _client(self) -> _OAuthClient:
        raise NotImplementedError

    def _identify(self, client: _OAuthClient, token: Mapping[str, Any], attempt: Attempt) -> Person:
        raise NotImplementedError

    def _client_with(self, scope: str | None, **endpoints: Any) -> _OAuthClient:
        """A new client. Sign-ins are rare, and so no endpoint or key is ever out of date."""
        return _OAuthClient(
            FrameworkIntegration(self.name),
            client_id=self.client_id,
            client_secret=self.client_secret.get_secret_value(),
            client_kwargs={"scope": scope, "code_challenge_method": "S256", "timeout": 10},
            **endpoints,
        )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, AuthlibBaseError, JoseError, ValueError, KeyError, RuntimeError) as error:
            _log.warning("Sign-in through %s failed: %r", self.url, error)
            raise ProviderError(f"signing in with {self.name} failed; the service's log has the cause") from error


@dataclass(frozen=True)
class OpenIdProvider(Provider):
    trusts_emails: bool = False

    def _client(self) -> _OAuthClient:
        discovery = f"{self.url.rstrip('/')}/.well-known/openid-configuration"
        return self._client_with("openid email", server_metadata_url=discovery)

    def _identify(self, client: _OAuthClient, token: Mapping[str, Any], attempt: Attempt) -> Person:
        if not attempt.nonce or not (claims := client.parse_id_token(token, attempt.nonce)):
            raise ValueError("there is no ID token, or no nonce to check it against")
        account = f"{self.url.rstrip('/')}#{claims['sub']}"
        # A provider may keep these out of the ID token.
        if "email" not in claims or ("email_verified" not in claims and not self.trusts_emails):
            claims = client.userinfo(token={**token, "userinfo": claims})
        email = str(claims.get("email"))
        if email.find("@") > 0 and "email_verified" not in claims and not self.trusts_emails:
            raise ForbiddenError(
                f"{self.name} does not say whether your e-mail address is verified; "
                "the operator can trust its addresses with PACELINE_OIDC_TRUST_EMAILS"
            )
        # Some providers send the word, not the value.
        if claims.get("email_verified", True) not in (True, "true") or email.find("@") < 1:
            raise ForbiddenError(f"{self.name} has no verified e-mail address for you; verify it there first")
        return Person(account, handle_from(email))


class GitHubProvider(Provider):
    def _client(self) -> _OAuthClient:
        # No scope: the id and the login are public.
        return self._client_with(
            None,
            authorize_url=f"{self.url}/login/oauth/authorize",
            access_token_url=f"{self.url}/login/oauth/access_token",
            token_endpoint_auth_method="client_secret_post",
        )

    def _identify(self, client: _OAuthClient, token: Mapping[str, Any], attempt: Attempt) -> Person:
        user = client.get(f"{github_api_url(self.url)}/user", token=token).raise_for_status().json()
        return Person(f"{self.url}#{user['id']}", handle_from(f"github:{user['login']}"))


def configured(settings: Settings) -> dict[str, Provider]:
    """The providers that are set up, by the name that they have in addresses."""
    found: dict[str, Provider] = {}
    if settings.oidc_issuer and settings.oidc_client_id and settings.oidc_client_secret:
        found["oidc"] = OpenIdProvider(
            settings.oidc_name,
            settings.oidc_issuer,
            settings.oidc_client_id,
            settings.oidc_client_secret,
            settings.oidc_trust_emails,
        )
    if settings.github_oauth_client_id and settings.github_oauth_client_secret:
        url = settings.github_oauth_url.rstrip("/")
        found["github"] = GitHubProvider(
            "GitHub", url, settings.github_oauth_client_id, settings.github_oauth_client_secret
        )
    return found
