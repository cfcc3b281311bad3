"""Our own parsers, on sound containers with unsound contents. ABUSE_ROUNDS asks for more."""

import itertools
import os
import re
import traceback
from pathlib import Path

import catalogue
import h5py
import numpy as np
import pytest
import scanner

import ldamp_tf
from ldamp_tf import InputError, Instrument
from ldamp_tf.files import arrays, measurements
from ldamp_tf.instruments.slices import slices_of
from ldamp_tf.operators import simulate

pytestmark = pytest.mark.filterwarnings("ignore")
ROUNDS = int(os.environ.get("ABUSE_ROUNDS", 1))
CHANGES = {
    "empty": lambda a: np.atleast_1d(a)[:0],
    "one value": lambda a: np.ravel(a)[0],
    "a row short": lambda a: np.atleast_1d(a)[1:],
    "a column short": lambda a: np.atleast_1d(a)[..., 1:],
    "twice": lambda a: np.stack([a, a]),
    "thrice": lambda a: np.stack([a] * 3),
    "flat": np.ravel,
    "transposed": np.transpose,
    "text": lambda a: np.full(np.shape(a), "x"),
    "records": lambda a: np.zeros(np.shape(a), "f4,f4"),
    **{
        str(value): lambda a, value=value: np.full(np.shape(a), value)
        for value in (0, 1, -1, 0.5, 1j, 2**40, 1e300, np.nan, True)
    },
}
SHAPE = (12, 16)
RNG = np.random.default_rng(0)
INSTRUMENTS = {
    "matrix": {"y": RNG.random(40), "matrix": RNG.random((40, 192)), "shape": SHAPE},
    "blocks": {
        "y": RNG.random((3, 5)),
        "matrix": RNG.random((5, 16)),
        "positions": np.array([[0, 0], [1, 2], [2, 3]]),
        "block": 4,
        "shape": SHAPE,
    },
    "hadamard": {
        "y": RNG.random(40),
        "hadamard": np.arange(40),
        "permutation": RNG.permutation(256),
        "shape": (16, 16),
    },
    "psf": {"y": RNG.random(SHAPE), "psf": RNG.random((3, 5))},
    "intensity": {
        "y": RNG.random((2, *SHAPE)),
        "phases": scanner.noise((2, *SHAPE)),
        "intensity": True,
    },
    "walsh": {"y": RNG.random((8, 8)), "coefficients": "walsh"},
    "haar": {"y": RNG.random((8, 8)), "coefficients": "haar"},
    "coils": {
        "y": scanner.noise((3, *SHAPE)),
        "mask": scanner.lines(SHAPE, centre=4),
        "maps": scanner.coil_maps(SHAPE, 3),
    },
    "spokes": {"y": scanner.noise((5, 24)), "trajectory": scanner.spokes(12, 5), "shape": (12, 12)},
}


def some(cases, count):
    cases = list(cases)
    return [cases[i] for i in np.random.default_rng(0).permutation(len(cases))[: count * ROUNDS]]


def fault_of(job, *arguments):
    """None if the job succeeds, or refuses with a message that we wrote for the case."""
    try:
        job(*arguments)
    except Exception as error:
        cause = error.__cause__ or error
        place = traceback.extract_tb(cause.__traceback__)[-1]
        is_ours = Path(place.filename).is_relative_to(Path(ldamp_tf.__file__).parent)
        if not isinstance(error, InputError) or (is_ours and not isinstance(cause, InputError)):
            ours = [
                f for f in traceback.extract_tb(cause.__traceback__) if "ldamp_tf" in f.filename
            ]
            return f"{cause!r:.120} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
    return None


def assert_no_faults(faults):
    assert faults
    assert not (found := {case: f for case, f in faults.items() if f}), "\n".join(
        f"{case}: {fault}" for case, fault in found.items()
    )


def use(y, operator):
    grey = operator.grey
    image = np.ones((1, *grey.image_shape), np.float32)
    if grey.degree == 1:
        assert grey.back_project(grey.measure(image)).shape == image.shape


@pytest.mark.parametrize("kind", [*catalogue.KINDS, "bands", "film", "colour"])
def test_a_measurement_file_with_one_wrong_array(kind, tmp_path):
    operator = catalogue.operator_of(kind, SHAPE)
    y = simulate(operator, np.ones(operator.layout.shape, np.float32))
    fields = {"format": np.array(2), "y": y, **measurements.fields_of(operator)}

    def load(name, change):
        own = {key: value for key, value in fields.items() if key != name}
        np.savez(
            tmp_path / "m.npz", **own, **{name: CHANGES[change](fields[name])} if change else {}
        )
        use(*ldamp_tf.load_measurements(tmp_path / "m.npz"))

    cases = some(itertools.product(fields, [*CHANGES, None]), 20)
    assert_no_faults({case: fault_of(load, *case) for case in cases})


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_an_instrument_with_one_wrong_file(name, tmp_path):
    given = INSTRUMENTS[name]

    def load(flag, change):
        np.save(tmp_path / "a.npy", change(given[flag]))
        flags = given | {flag: tmp_path / "a.npy"}
        y = flags.pop("y")
        use(*Instrument(**flags).interpret(y))

    load("y", np.copy)
    files = [flag for flag, value in given.items() if isinstance(value, np.ndarray)]
    cases = some(itertools.product(files, CHANGES), 10)
    assert_no_faults({case: fault_of(load, case[0], CHANGES[case[1]]) for case in cases})


def test_a_table_with_stray_text(tmp_path, rng):
    strays = [
        *',;\t|\n\r "#.-+eEij()%:\0\ufeff−٣',
        "\n\n",
        "NaN",
        "--",
        "1e999",
        "12:30",
        "0\n",
        "x" * 200,
    ]
    faults, path = {}, tmp_path / "y.csv"
    for _ in range(300 * ROUNDS):
        numbers = rng.normal(0, 10 ** rng.uniform(0, 4), rng.integers(1, [9, 4])).round(
            rng.integers(4)
        )
        text = "\n".join(map(rng.choice([*",;\t "]).join, numbers.astype(str)))
        for at in rng.integers(len(text) + 1, size=rng.integers(1, 5)):
            text = text[:at] + strays[rng.integers(len(strays))] + text[at + rng.integers(3) :]
        path.write_text(text)
        has_count = [None, numbers.shape.__eq__][rng.integers(2)]
        faults[repr(text)] = fault_of(arrays.read_readings, path, bool, has_count)
    assert_no_faults(faults)


def test_raw_data_with_one_wrong_number(tmp_path):
    kspace = scanner.fft(scanner.coil_maps((16, 12), 2) * scanner.head((16, 12)))
    readouts = [
        (kspace[..., line], None, None, {"kspace_encode_step_1": line}) for line in range(12)
    ]
    xml, paths = (
        scanner.header((16, 12), (16, 12)),
        (tmp_path / f"{n}.h5" for n in itertools.count()),
    )

    def load(place, value):
        own = xml[: place[0]] + str(value) + xml[place[1] :] if isinstance(place, tuple) else xml
        scanner.write_raw(path := next(paths), own, readouts)
        if isinstance(place, str):
            with h5py.File(path, "r+") as file:
                row = file["dataset/data"][3:4]
                heads = row["head"] if place in row["head"].dtype.names else row["head"]["idx"]
                heads[place] = value % 2**16
                file["dataset/data"][3:4] = row
        slices = slices_of(instrument := Instrument(), instrument.read(path))
        if problem := slices.problem(slices.middle):
            use(*problem)

    places = [match.span() for match in re.finditer(r"(?<=>)[\d.]+(?=<)", xml)]
    places += [
        "number_of_samples",
        "active_channels",
        "center_sample",
        "discard_pre",
        "discard_post",
    ]
    places += ["flags", "kspace_encode_step_1", "kspace_encode_step_2", "slice"]
    cases = some(itertools.product(places, [0, 1, 7, -1, 60_000]), 15)
    assert_no_faults({case: fault_of(load, *case) for case in cases})
