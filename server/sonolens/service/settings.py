"""The server's settings. Each is a flag of `sonolens serve` and a `SONOLENS_*` variable."""

from pathlib import Path
from typing import Any, Self

import click
from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from sonolens.errors import InputError
from sonolens.limits import MAX_PIXELS
from sonolens.media.pacs import Pacs
from sonolens.validation import describe

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SONOLENS_", env_ignore_empty=True, hide_input_in_errors=True)

    port: int = Field(8000, ge=1, le=65535, description="Port to listen on.")
    lan: bool = Field(False, description="Serve the network over HTTPS, with a token.")
    public_url: str | None = Field(
        None, pattern=r"^https://[^/\s]+/?$", description="Serve behind a TLS proxy at this address, with a token."
    )
    host: str | None = Field(None, description="Address to listen on: loopback, or all with --lan or --public-url.")
    advertise: str | None = Field(None, description="This computer's name or address, for the certificate and QR code.")
    token: SecretStr | None = Field(None, description="Generated and kept if not given.")
    cert: Path | None = Field(None, description="Your own certificate chain for --lan, as PEM.")
    key: Path | None = Field(None, description="Its private key.")
    state_dir: Path = Field(
        Path(click.get_app_dir("sonolens")), description="Where the token and certificate are kept."
    )
    valkey_url: SecretStr | None = Field(None, description="valkey://HOST:PORT, to share across workers or replicas.")
    pacs: str | None = Field(None, description="TITLE@HOST:PORT of a PACS that the app may send to.")

    workers: int = Field(1, ge=1, description="Processes.")
    threads: int = Field(2, ge=1, description="Frames that each process works on at once.")
    provider: str = Field("CPUExecutionProvider", description="ONNX Runtime execution provider.")
    reader: Path | None = Field(None, description="Your own reader, from sonolens-export.")
    model: list[str] = Field([], description="NAME=FILE.onnx to run on each scan; repeatable.")

    max_bytes: int = Field(100 << 20, ge=1, description="Largest upload.")
    max_frame_bytes: int = Field(16 << 20, ge=1, description="Largest frame of a stream.")
    max_pixels: int = Field(MAX_PIXELS, ge=1, description="Largest photo.")
    max_frame_pixels: int = Field(4096 * 3072, ge=1, description="Largest frame of a stream.")
    max_sessions: int = Field(16, ge=1, description="Streams in each process.")
    max_viewers: int = Field(32, ge=1, description="Viewers of one link.")
    idle_s: float = Field(120, gt=0, description="A silent stream or viewer is closed after this long.")

    @classmethod
    def checked(cls, flags: dict[str, Any]) -> Self:
        try:
            return cls(**flags)
        except ValidationError as error:
            raise InputError("bad_option", describe(error)) from None
        except SettingsError as error:
            raise InputError("bad_option", f"{error}: a list is written as JSON.") from None

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.host not in (None, *LOOPBACK_NAMES) and not self.networked:
            raise ValueError("listening beyond this computer needs --lan or --public-url")
        if self.lan and self.public_url:
            raise ValueError("choose one of --lan and --public-url")
        if (self.cert is None) != (self.key is None) or (self.cert and not self.lan):
            raise ValueError("--cert and --key go together, with --lan")
        if self.token and not (
            len(token := self.token.get_secret_value()) >= 16 and token.isascii() and token.isprintable()
        ):
            raise ValueError("the token needs at least 16 printable ASCII characters")
        if self.pacs:
            Pacs.parse(self.pacs)
        return self

    @property
    def networked(self) -> bool:
        return self.lan or self.public_url is not None

    @property
    def address(self) -> str | None:
        """Where other devices reach the server."""
        host = f"[{self.advertise}]" if ":" in (self.advertise or "") else self.advertise
        return f"https://{host}:{self.port}" if self.lan else self.public_url and self.public_url.rstrip("/")

    @property
    def can_share(self) -> bool:
        """Separate workers have only Valkey in common."""
        return self.workers == 1 or self.valkey_url is not None
