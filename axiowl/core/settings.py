"""The settings of `config.toml`, with their defaults."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0, le=1e6)]


class Settings(Struct, frozen=True, kw_only=True):
    max_hops: Count = 100
    max_headless_resumes: Count = 4
    allow_climbing: bool = False
    expire_waiting_after_hours: Amount = 168.0
    keep_messages_days: Amount = 30.0
    keep_messages_count: Count = 1_000_000
    log_megabytes: Amount = 20.0
    log_files: Count = 5
    stop_idle_edge_after_minutes: Amount = 30.0
    park_hook_seconds: Annotated[int, Meta(ge=0, le=3500)] = 0  # how long a turn's last hook waits for mail
    endpoint: Literal["auto", "tcp"] = "auto"
    node_name: str = ""  # what other machines call this one; empty means the host name
