"""The loop, on a line fit whose answer is known."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from ldamp_tf import InputError, RecoveryError
from trainers.engine import loop, schedules
from trainers.engine.workdir import Workdir

TARGET = np.float32([[0.5], [-0.25]])


def batches(start):
    return tf.data.Dataset.counter(start).map(
        lambda i: {"x": tf.random.stateless_normal([8, 2], [i, 0])}
    )


def fit(folder, budget, spoil=lambda loss, step: loss, prepare=lambda: None, batches=batches):
    model = keras.Sequential(
        [keras.Input([2]), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")]
    )
    stage = loop.Stage(
        "fit",
        [loop.Update(model.trainable_variables, functools.partial(keras.optimizers.Adam, 0.05))],
        lambda batch, step: spoil(tf.square(model(batch["x"]) - batch["x"] @ TARGET), step),
        lambda: loop.Validation(float(np.abs(model.get_weights()[0] - TARGET).max())),
    )
    loop.train(
        model,
        [stage, dataclasses.replace(stage, prepare=prepare)],
        batches,
        budget,
        Workdir(folder),
    )
    return keras.saving.load_model(folder / "model.keras").get_weights()[0]


@pytest.mark.parametrize("last_save", [5, 21, 22, 33])
def test_a_resumed_run_equals_an_unbroken_one(last_save, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    unbroken = fit(tmp_path / "whole", loop.Budget(steps=40))
    np.testing.assert_allclose(unbroken, TARGET, atol=0.08)
    save, saves = Workdir.save, []

    def dying(self, checkpoint):
        save(self, checkpoint)
        saves.append(checkpoint)
        if len(saves) == last_save:
            raise KeyboardInterrupt

    monkeypatch.setattr(Workdir, "save", dying)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", loop.Budget(steps=40))
    np.testing.assert_array_equal(fit(tmp_path / "broken", loop.Budget(steps=40)), unbroken)
    assert "Resuming" in capsys.readouterr().err


def test_minutes_count_across_resumes_and_can_be_raised(tmp_path):
    def progress_after(minutes):
        fit(tmp_path, loop.Budget(minutes=minutes))
        return Workdir(tmp_path).load().progress

    first = progress_after(0.01)
    assert first.seconds >= 0.6
    assert progress_after(0.01) == first
    assert progress_after(first.seconds / 60 + 0.01).step > first.step


def test_non_finite_losses_never_reach_the_weights(tmp_path):
    def spoil(first, last):
        return lambda loss, step: loss * tf.where((step >= first) & (step < last), np.nan, 1.0)

    np.testing.assert_allclose(
        fit(tmp_path / "a", loop.Budget(steps=80), spoil(5, 10)), TARGET, atol=0.08
    )
    with pytest.raises(RecoveryError, match="not finite"):
        fit(tmp_path / "b", loop.Budget(steps=80), spoil(45, 99))
    np.testing.assert_allclose(Workdir(tmp_path / "b").load().arrays["model"][0], TARGET, atol=0.08)


def test_the_best_validated_weights_are_kept(tmp_path):
    def uphill(loss, step):
        return loss * tf.where(step < 40, 1.0, -1.0)

    np.testing.assert_allclose(fit(tmp_path, loop.Budget(steps=80), uphill), TARGET, atol=0.08)


def test_the_papers_schedule_drops_twice_on_plateaus():
    losses = [5, 4, 4.1, 4.2, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6]
    factors = [schedules.plateau(0.5, losses[:count]) for count in (3, 4, 6, 7, 11)]
    np.testing.assert_allclose(factors, [1, 0.1, 0.1, 0.01, 0.01])


def test_a_work_folder_refuses_other_flags_and_a_second_run(tmp_path):
    with Workdir(tmp_path).claim({"rate": 0.1, "steps": 2}):
        fit(tmp_path, loop.Budget(steps=2))
        with (
            pytest.raises(InputError, match="another run"),
            Workdir(tmp_path).claim({"rate": 0.1, "steps": 2}),
        ):
            pass
    with (
        pytest.raises(InputError, match=r"`rate=0\.1`, not 0\.2"),
        Workdir(tmp_path).claim({"rate": 0.2, "steps": 2}),
    ):
        pass


@pytest.mark.parametrize("gpus", [[], ["GPU:0"]])
def test_a_gpu_is_asked_for_deterministic_sums(gpus, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: gpus * (kind == "GPU"))
    monkeypatch.setattr(tf.config.experimental, "enable_op_determinism", lambda: asked.append(1))
    fit(tmp_path, loop.Budget(steps=2))
    assert len(asked) == len(gpus)


def test_a_fault_in_later_data_keeps_its_words(tmp_path):
    def failing():
        yield {"x": np.ones((8, 2))}
        raise InputError("cannot read tfds:greys")

    def later(_):
        return tf.data.Dataset.from_generator(failing, output_signature=batches(0).element_spec)

    with pytest.raises(InputError, match=r"^cannot read tfds:greys$"):
        fit(tmp_path, loop.Budget(steps=4), batches=later)
