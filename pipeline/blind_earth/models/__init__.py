"""The models that workers ask."""

from blind_earth.experiment import ModelSettings
from blind_earth.models.protocol import Model


def open_model(settings: ModelSettings, trust_remote_code: bool = False) -> Model:
    """The model behind some settings. Nothing is loaded or contacted yet."""
    if settings.is_local:
        from blind_earth.models.local import LocalModel

        return LocalModel(settings, trust_remote_code)
    from blind_earth.models.hosted import HostedModel

    return HostedModel(settings)
