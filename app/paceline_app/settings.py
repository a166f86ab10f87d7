"""The service's settings, read from `PACELINE_*` variables."""

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from paceline.errors import PacelineError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PACELINE_", env_ignore_empty=True)

    db: str = Field("sqlite:///paceline.db", repr=False, description="The database, as a SQLAlchemy URL.")
    public_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="Where people reach the service, for links."
    )
    max_body_bytes: int = Field(64 * 2**20, gt=0, description="The largest request body, before and after gzip.")


def load_settings(**flags: object) -> Settings:
    """Settings from the flags that were given, then from the environment."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        raise PacelineError(f"PACELINE_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
