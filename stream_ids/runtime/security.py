"""TLS and SASL for every Kafka client, and secrets that come from files."""

import ssl
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, FilePath, SecretStr, field_validator, model_validator

from stream_ids.errors import SettingsError

SECRETS = ("sasl_password", "ssl_key_password", "redis_url", "redis_password", "console_token")


class Security(BaseModel):
    """The part of `Settings` that holds credentials. Each secret may be given as NAME_FILE."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: Path | None = None
    ssl_ca_file: FilePath | None = None
    ssl_cert_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password: SecretStr | None = None
    ssl_key_password_file: Path | None = None

    redis_url: SecretStr | None = None
    redis_url_file: Path | None = None
    redis_password: SecretStr | None = None
    redis_password_file: Path | None = None
    redis_ca_file: FilePath | None = None
    console_token: SecretStr | None = Field(default=None, min_length=1)
    console_token_file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in SECRETS:
            if path := given.get(f"{name}_file"):
                if given.get(name):
                    raise ValueError(f"set {name.upper()} or {name.upper()}_FILE, not both")
                try:
                    given = given | {name: Path(path).read_text("utf-8-sig").rstrip("\r\n")}
                except (OSError, UnicodeError) as error:
                    cause = error.strerror if isinstance(error, OSError) else "it is not text"
                    raise ValueError(f"cannot read {name.upper()}_FILE {path}: {cause}") from None
        return given

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _upper_case(cls, value: Any) -> Any:
        return str(value).upper()

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        """Credentials that the protocol does not use would leave someone believing in them."""
        protocol, login = self.security_protocol, (self.sasl_username, self.sasl_password)
        if self.uses_sasl and not all(login):
            raise ValueError(f"{protocol} needs SASL_USERNAME and SASL_PASSWORD")
        if not self.uses_sasl and any(login):
            raise ValueError(f"{protocol} does not use SASL; set SECURITY_PROTOCOL to SASL_SSL")
        if not self.uses_tls and (self.ssl_ca_file or self.ssl_cert_file):
            raise ValueError(
                f"{protocol} does not use TLS; set SECURITY_PROTOCOL to SSL or SASL_SSL"
            )
        if bool(self.ssl_cert_file) != bool(self.ssl_key_file):
            raise ValueError("mutual TLS needs both SSL_CERT_FILE and SSL_KEY_FILE")
        return self

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    def librdkafka_options(self) -> dict[str, str]:
        options = {
            "security.protocol": self.security_protocol,
            "sasl.mechanism": self.uses_sasl and self.sasl_mechanism,
            "sasl.username": self.sasl_username,
            "sasl.password": reveal(self.sasl_password),
            # Without `probe`, the wheels' OpenSSL looks for authorities where the builder had them.
            "ssl.ca.location": self.uses_tls and (self.ssl_ca_file or "probe"),
            "ssl.certificate.location": self.ssl_cert_file,
            "ssl.key.location": self.ssl_key_file,
            "ssl.key.password": reveal(self.ssl_key_password),
        }
        return {name: str(value) for name, value in options.items() if value}

    def ssl_context(self) -> ssl.SSLContext | None:
        """For Faust. Like librdkafka, it checks the broker's certificate and name."""
        if not self.uses_tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca_file)
            if self.ssl_cert_file:
                password = reveal(self.ssl_key_password) or ""  # None would prompt for it
                context.load_cert_chain(self.ssl_cert_file, self.ssl_key_file, password)
        except OSError as error:
            raise SettingsError(
                f"cannot load the TLS files ({error}); they must be PEM, and an encrypted key "
                "needs STREAM_IDS_SSL_KEY_PASSWORD"
            ) from None
        return context


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
