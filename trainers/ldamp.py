"""From a recipe to a trained image model."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from skimage.restoration import estimate_sigma

from ldamp_tf.core.atomic import PathLike, replacing
from ldamp_tf.core.errors import InputError, note
from ldamp_tf.denoisers import Bank, Denoiser, DnCNN, GatedUNet, UNet, using_precision
from ldamp_tf.denoisers.bank import PAPER_EDGES
from ldamp_tf.denoisers.precision import fastest_precision
from ldamp_tf.inference import methods, models
from ldamp_tf.iterations.network import Network
from ldamp_tf.operators import Operator, random_operator, stored
from trainers.data import sources
from trainers.data.patches import SCALES, Patches
from trainers.data.synthetic import dead_leaves, phantom
from trainers.engine import loop, replicas, schedules
from trainers.engine.workdir import Workdir
from trainers.image import denoiser_losses, migration, mixture, stages
from trainers.image.simulation import Simulation
from trainers.recipe import MIXED, Recipe

DEFAULT_MINUTES = 10.0
DEFAULT_DENOISER = "gated"  # The shipped one is of this kind.
FIRST_MODEL = ".first.keras"
PATCHES = {"gaussian": 48, "block": 66}
DEFAULT_PATCH = 64
VALIDATION_BATCHES = 4
MUON_RATE = 3e-3
WEIGHT_DECAY = 0.15  # With less, features grow from block to block until the gains saturate.
ADAM_RATE = 1e-3
FINE_TUNING = 0.2  # The share of those rates for weights that are good already.


def train(
    recipe: Recipe,
    folder: PathLike,
    operator: Operator | None = None,
    precision: str = "auto",
    download: bool = False,
) -> Path:
    """Trains or resumes, and returns the model's path. `operator` replaces the random ones."""
    if recipe.minutes is None and recipe.steps is None:
        recipe = dataclasses.replace(recipe, minutes=DEFAULT_MINUTES)
    if operator is not None and recipe.scheme == "denoiser":
        raise InputError("--scheme=denoiser uses no instrument; try --scheme=end_to_end")
    budget = loop.Budget(recipe.minutes, recipe.steps)
    strategy = replicas.choose_strategy()
    if recipe.batch_size % strategy.num_replicas_in_sync:
        raise InputError(
            f"--batch_size must be a multiple of {strategy.num_replicas_in_sync} replicas"
        )
    operator = operator and operator.grey
    workdir = Workdir(folder, replicas.is_chief(strategy))
    recipe = _with_denoiser(recipe, workdir)
    source = sources.open_source(recipe.data, download)

    with workdir.claim(_settings(recipe, operator)):
        patches, held_out = _data(recipe, source, operator, download)
        example = None
        if recipe.scheme != "denoiser":
            example = operator or _random_operator(recipe, patches.shape)
        keras.utils.set_random_seed(recipe.seed)
        initial = _first_model(recipe, example, workdir)
        if isinstance(initial, Network) and operator is not None:
            operator = initial.prepare(operator)
        with strategy.scope():
            # Replicas need variables that are made in their scope. Otherwise a copy only delays.
            model = models.copy_model(initial) if tf.distribute.has_strategy() else initial
            if isinstance(model, Network):
                plan = _unrolled_plan(
                    recipe, model, _simulation(recipe, patches, operator), held_out
                )
            else:
                plan = _denoiser_plan(recipe, model, patches, held_out)
            schedule = schedules.plateau if recipe.preset == "paper" else schedules.decay
            with using_precision(model, _precision(model, precision)):
                loop.train(model, plan, patches.dataset, budget, workdir, schedule)
    return workdir.model_path


def _with_denoiser(recipe: Recipe, workdir: Workdir) -> Recipe:
    """A resumed run need not name its kind of denoiser again."""
    asked = None if recipe.init else recipe.denoiser
    kind = asked or workdir.earlier_settings().get("denoiser", DEFAULT_DENOISER)
    return dataclasses.replace(recipe, denoiser=kind)


def _settings(recipe: Recipe, operator: Operator | None) -> dict[str, Any]:
    """What a resumed run must repeat. Paths are absolute, and an instrument is its digest."""
    settings = dataclasses.asdict(recipe)
    for name in ("data", "validation", "init"):
        is_path = settings[name] and (name, settings[name]) != ("init", "shipped")
        if is_path and Path(settings[name]).exists():
            settings[name] = Path(settings[name]).resolve()
    if operator is not None:
        settings["operator"] = f"instrument {stored.digest(operator)}"
    return settings


def _data(
    recipe: Recipe, source: sources.Source, operator: Operator | None, download: bool
) -> tuple[Patches, list[loop.Batch]]:
    if recipe.validation:
        validation = sources.open_source(recipe.validation, download)
    else:
        source, validation = sources.hold_out(source)
    side = (
        DEFAULT_PATCH
        if recipe.scheme == "denoiser"
        else PATCHES.get(recipe.operator, DEFAULT_PATCH)
    )
    shape = operator.image_shape[:2] if operator else (recipe.patch or side,) * 2
    scales = SCALES[:1] if recipe.loss == "sure" else SCALES  # Resizing would change the noise.
    painters = [dead_leaves, *[phantom] * 3 * (recipe.operator == MIXED)]
    patches = Patches(
        source, shape, recipe.batch_size, recipe.seed, scales, recipe.synthetic, painters
    )
    held = Patches(validation, shape, recipe.batch_size, scales=scales)
    batches = [held.batch(index) for index in range(VALIDATION_BATCHES)]
    return patches, tf.nest.map_structure(tf.constant, batches)


def _starting_model(recipe: Recipe) -> models.Model:
    if recipe.init:
        return models.load_model(None if recipe.init == "shipped" else recipe.init)
    if recipe.denoiser == "dncnn":
        return DnCNN(recipe.depth, recipe.width)
    return UNet() if recipe.denoiser == "unet" else GatedUNet()


def _first_model(recipe: Recipe, operator: Operator | None, workdir: Workdir) -> models.Model:
    """The work folder keeps it, so that a resumed run has its shape, whatever is shipped now."""
    path, checkpoint = workdir.path / FIRST_MODEL, workdir.load()
    if checkpoint and path.exists():
        return models.load_model(path)
    start = (checkpoint and migration.shipped_then(recipe)) or _starting_model(recipe)
    model = _shaped(start, recipe, operator)
    if checkpoint:
        model = migration.with_layers_of(checkpoint, model)
    if workdir.is_chief:
        with replacing(path) as scratch:
            model.save(scratch)
    return model


def _shaped(model: models.Model, recipe: Recipe, operator: Operator | None) -> models.Model:
    if operator is None:
        if isinstance(model, Network):
            model = model.iterations[-1].denoiser
        model = model.specialist(white_noise=True)
        model.expects_white_noise = True
        if recipe.bins and not isinstance(model, Bank):
            return Bank([models.copy_model(model) for _ in PAPER_EDGES[1:]])
        return model
    network = methods.network_for(model, operator, recipe.method, recipe.iterations)
    tied = recipe.tied
    if tied is None:
        tied = recipe.scheme == "end_to_end" and bool(recipe.init) and len(network.iterations) == 1
    count = 1 if tied else network.depth
    layers = [models.copy_model(network.layer(index)) for index in range(count)]
    for layer in layers:
        layer.denoiser.expects_white_noise = layer.has_white_noise
    return Network(layers, network.depth if tied else count)


def _denoiser_plan(
    recipe: Recipe, denoiser: Denoiser, patches: Patches, held_out: list[loop.Batch]
) -> list[loop.Stage]:
    optimizer = functools.partial(_optimizer, recipe, bool(recipe.init))
    if isinstance(denoiser, Bank):
        if recipe.loss == "sure":
            raise InputError("--loss=sure trains one denoiser, not a bank")
        return stages.bank_stages(denoiser, optimizer, held_out, inherit=not recipe.init)
    low, high = recipe.sigma[0] / 255, recipe.sigma[-1] / 255
    loss: stages.DenoiserLoss = denoiser_losses.supervised
    if recipe.loss == "sure":
        data_sigma = (recipe.data_sigma or _estimate_noise(patches.source)) / 255
        low, high = max(low, data_sigma), max(high, data_sigma)
        loss = functools.partial(denoiser_losses.sure, data_sigma=data_sigma)
    return [stages.denoiser_stage("denoiser", denoiser, (low, high), loss, optimizer, held_out)]


def _unrolled_plan(
    recipe: Recipe, network: Network, simulate: Simulation, held_out: list[loop.Batch]
) -> list[loop.Stage]:
    plan = []
    # From random weights, end-to-end training continues from layer-by-layer, as in the paper.
    grows = not recipe.init and len(network.iterations) == network.depth
    if recipe.scheme == "layerwise" or grows:
        optimizer = functools.partial(_optimizer, recipe, bool(recipe.init))
        plan += stages.layer_stages(network, simulate, optimizer, held_out, inherit=grows)
    if recipe.scheme == "end_to_end":
        optimizer = functools.partial(_optimizer, recipe, grows or bool(recipe.init))
        plan.append(stages.end_to_end_stage(network, simulate, optimizer, held_out))
    return plan


def _simulation(recipe: Recipe, patches: Patches, operator: Operator | None) -> Simulation:
    def draw(step: tf.Tensor) -> Operator:
        return operator or _random_operator(recipe, patches.shape, step + (recipe.seed << 32))

    if (snr_db := recipe.snr_db) is not None:
        return Simulation(draw, lambda _: snr_db)
    return Simulation(draw, mixture.snr_db if recipe.operator == MIXED and not operator else None)


def _random_operator(recipe: Recipe, shape: Sequence[int], seed: int | tf.Tensor = 0) -> Operator:
    if recipe.operator == MIXED:
        return mixture.operator(shape, seed)
    return random_operator(recipe.operator, shape, recipe.rate, seed)


def _optimizer(recipe: Recipe, fine_tuning: bool) -> keras.optimizers.Optimizer:
    share = FINE_TUNING if fine_tuning else 1
    if recipe.preset == "paper":
        return keras.optimizers.Adam(recipe.learning_rate or ADAM_RATE * share)
    return keras.optimizers.Muon(
        recipe.learning_rate or MUON_RATE * share,
        momentum=0.9,
        weight_decay=WEIGHT_DECAY,
        adam_weight_decay=None,
        exclude_layers=["first", "last"],
    )


def _precision(model: models.Model, asked: str) -> str:
    if asked != "auto":
        return asked
    return fastest_precision(model.probes if isinstance(model, Network) else False)


def _estimate_noise(source: sources.Source) -> float:
    level = 255 * float(
        np.median([estimate_sigma(image) for image in itertools.islice(source, 50)])
    )
    if not level > 0:
        raise InputError(f"{source.name} shows no noise; drop --loss=sure, or give --data_sigma")
    note(f"the images' noise is estimated at {level:.1f} of 255; see --data_sigma")
    return level
