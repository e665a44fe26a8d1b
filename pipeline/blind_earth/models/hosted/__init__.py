"""Models behind an API, asked through the openai SDK."""

from blind_earth.models.hosted.model import HostedModel

__all__ = ["HostedModel"]
