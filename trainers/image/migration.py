"""The first model of a run whose work folder does not hold it. The checkpoint has the weights."""

from pathlib import Path

from ldamp_tf.denoisers import Denoiser, Ensemble, GatedUNet, Pair, UNet
from ldamp_tf.inference.models import Model, copy_model
from ldamp_tf.iterations.network import Network
from trainers.engine.workdir import Checkpoint
from trainers.recipe import Recipe

Sizes = tuple[int, ...]


def shipped_then(recipe: Recipe) -> Denoiser | None:
    """A model of the shape that was shipped when the run began, if it began from that."""

    def pair(widths: Sizes, blocks: Sizes, gates: Sizes) -> Pair:
        return Pair(*(GatedUNet(widths, blocks, gates, white) for white in (True, False)))

    match recipe.init, recipe.denoiser:
        case "shipped", "gated":
            return pair((48, 64, 128), (2, 2, 3), (32, 64, 128))
        case "shipped", _:
            return UNet()
        case "large", "large" if not Path("large").exists():
            return Ensemble(pair((64, 96, 160), (2, 3, 5), (48, 96, 160)))
        case "large", _ if not Path("large").exists():
            return Ensemble(GatedUNet())
    return None


def with_layers_of(checkpoint: Checkpoint, model: Model) -> Model:
    if not isinstance(model, Network):
        return model
    count = len(checkpoint.arrays["model"]) // len(model.layer(0).weights)
    if count == len(model.iterations):
        return model
    return Network([copy_model(model.layer(index)) for index in range(count)], count)
