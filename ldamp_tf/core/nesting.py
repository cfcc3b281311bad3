"""Saving layers that are made of other layers."""

from typing import Any, ClassVar, Self

import keras


class Nesting:
    """For a layer that takes its `parts` as arguments, and keeps them under the same names."""

    parts: ClassVar[tuple[str, ...]]
    name: str

    def get_config(self) -> dict[str, Any]:
        own = {
            part: keras.saving.serialize_keras_object(getattr(self, part)) for part in self.parts
        }
        return {"name": self.name, **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{k: keras.saving.deserialize_keras_object(v) for k, v in config.items()})
