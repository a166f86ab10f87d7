"""The service's settings, read from `PACELINE_*` variables."""

from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from paceline.errors import PacelineError, first_problem

_ANY_TENANT = {"common", "organizations", "consumers"}  # In the addresses of Microsoft's shared issuers.


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PACELINE_", env_ignore_empty=True)

    db: str = Field("sqlite:///paceline.db", repr=False, description="The database, as a SQLAlchemy URL.")
    public_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="Where people reach the service, for links."
    )
    root_path: str | None = Field(
        None, pattern=r"^(/[\w.~-]+)*/?$", description="The proxy's path prefix. Default: that of `public_url`."
    )
    trusted_proxies: str = Field("127.0.0.1,::1", description="Addresses and networks whose X-Forwarded-* count.")
    log_format: Literal["json", "text"] | None = Field(None, description="Default: text on a terminal, else JSON.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least that is logged.")
    drain_seconds: float = Field(0, ge=0, description="How long to serve on, not ready, after SIGTERM.")
    keep_samples_days: float | None = Field(None, ge=0, le=36500, description="Then only a summary of them stays.")
    keep_closed_pulls_days: float | None = Field(None, ge=0, le=36500, description="Then their runs are dropped.")
    max_request_rate: float = Field(1000, gt=0, description="Requests a second, for each project or signed-in browser.")
    max_anonymous_rate: float = Field(500, gt=0, description="Requests a second, for each address without a token.")
    max_open_requests: int = Field(1000, gt=0, description="One caller's reads, or writes, that may wait at once.")
    max_series: int = Field(500_000, gt=0, description="The most series that uploads may give one project.")
    max_restore_bytes: int = Field(8 * 2**30, gt=0, description="The largest export that may be restored.")
    max_body_bytes: int = Field(64 * 2**20, gt=0, description="The largest request body, before and after gzip.")

    forge_timeout_seconds: float = Field(15, gt=0, description="How long the bot waits for a forge to answer.")
    reconcile_seconds: float = Field(900, gt=0, description="How often the bot looks over open pull requests.")

    session_days: float = Field(14, gt=0, le=400, description="How long a browser stays signed in.")
    oidc_issuer: str | None = Field(None, pattern=r"^https?://\S+$", description="The OpenID Connect provider.")
    oidc_client_id: str | None = Field(None, description="Paceline's client id at that provider.")
    oidc_client_secret: SecretStr | None = Field(None, description="Paceline's client secret at that provider.")
    oidc_name: str = Field("single sign-on", description="What the sign-in page calls that provider.")
    oidc_trust_emails: bool = Field(False, description="Take its addresses as verified where it does not say.")
    github_oauth_client_id: str | None = Field(None, description="The client id of a GitHub app, for sign-in.")
    github_oauth_client_secret: SecretStr | None = Field(None, description="That app's client secret.")
    github_oauth_url: str = Field("https://github.com", pattern=r"^https?://\S+$", description="The GitHub it is on.")

    @model_validator(mode="after")
    def _sign_in_is_complete(self) -> Self:
        oidc = ("oidc_issuer", "oidc_client_id", "oidc_client_secret")
        for names in (oidc, ("github_oauth_client_id", "github_oauth_client_secret")):
            missing = [name for name in names if not getattr(self, name)]
            if 0 < len(missing) < len(names):
                raise PacelineError(f"sign-in is only partly set up: PACELINE_{missing[0].upper()} is missing")
        if self.oidc_trust_emails and _ANY_TENANT & set(urlsplit(self.oidc_issuer or "").path.lower().split("/")):
            raise PacelineError(
                "PACELINE_OIDC_TRUST_EMAILS needs the issuer of your own tenant: with this one, anybody could claim "
                "any address"
            )
        return self

    @property
    def path_prefix(self) -> str:
        return (self.root_path or unquote(urlsplit(self.public_url or "").path)).rstrip("/")


def load_settings(**flags: object) -> Settings:
    """Settings from the flags that were given, then from the environment."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        name, _, problem = first_problem(error).partition(": ")
        raise PacelineError(f"PACELINE_{name.upper()}: {problem}") from None
