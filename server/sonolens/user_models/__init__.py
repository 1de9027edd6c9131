"""Users' own models, run on each extracted scan."""

from sonolens.user_models.feed import ModelFeed
from sonolens.user_models.loading import ModelSource, UserModel, load_models, named_files

__all__ = ["ModelFeed", "ModelSource", "UserModel", "load_models", "named_files"]
