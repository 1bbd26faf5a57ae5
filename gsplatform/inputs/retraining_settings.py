"""The settings of unattended retraining."""

from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from gsplatform.inputs.section import Section


class Retraining(Section):
    """When and where to retrain. None of this changes a result."""

    schedule: str = "0 2 1 1 *"
    """As in cron. Empty for none."""
    time_zone: str = "UTC"
    watch: bool = True
    settle_seconds: float = Field(default=60, ge=0, le=1800)
    """How long inputs/ must stay as it is before a copy counts as finished."""
    broker: str | None = None

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        if schedule and len(schedule.split()) != 5:
            raise ValueError('give minute, hour, day, month and weekday, as in "0 2 1 1 *"')
        return schedule

    @field_validator("time_zone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError('give a name such as "America/Chicago"') from None
        return name

    @field_validator("broker")
    @classmethod
    def _is_redis(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url is not None and (parts.scheme not in ("redis", "rediss") or not parts.hostname):
            raise ValueError('give the address of a Redis server, as in "redis://127.0.0.1:6379/0"')
        if parts.password:
            raise ValueError("settings are archived for good, so put the password in GSPLATFORM_BROKER_PASSWORD")
        return url


class Gate(Section):
    """What becomes of a trial that fails."""

    quarantine: bool = True


class RetrainingSettings(Section):
    """The sections of gsplatform.toml that say when and where to retrain, and what may pass the gate."""

    retraining: Retraining = Retraining()
    gate: Gate = Gate()
