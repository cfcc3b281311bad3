import numpy as np
import tensorflow as tf

import asista_tf
from asista_tf import synthetic
from export import sparse


def test_a_request_goes_through_in_chunks_and_a_bad_row_spoils_only_itself(monkeypatch, rng):
    matrix = 1e-3 * rng.standard_normal((10, 20))
    monkeypatch.setattr(sparse, "CHUNK_VALUES", 3 * 16 * 20)
    model = asista_tf.SparseModel(asista_tf.ISTA(1), asista_tf.factorise(matrix), 1e-6)
    signature = sparse.signature(model, 1e-8)
    serve = tf.function(signature.function, signature.specs, autograph=False)
    y = np.float32(synthetic.sample(matrix, 8, 1)[1])
    y[0], y[2, 3], y[7] = 0, np.nan, 3e38  # The last x is beyond float32.

    answer, good = serve(y), ~np.isin(np.arange(8), [2, 7])
    np.testing.assert_array_equal(answer["valid"], good)
    expected = asista_tf.solve(y[good], matrix, 1e-6, 1e-8)
    np.testing.assert_allclose(answer["x"][good], expected, atol=1e-5)
    assert serve(y[:0])["x"].shape == (0, 20)
