"""What the models of the API's answers have in common."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Fields that a newer server adds are kept, and states are plain strings for that reason."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)
