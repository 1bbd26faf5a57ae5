"""The settings of unattended retraining."""

from gsplatform.inputs.section import Section


class RetrainingSettings(Section):
    """The sections of gsplatform.toml that say when and where to retrain, and what may pass the gate."""
