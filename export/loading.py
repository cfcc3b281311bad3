"""Running an export as a server does: in a session, with none of its Python objects rebuilt."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from export import wire
from export.wire import Arrays

# Optimising a graph takes far longer than running it once. A call that is not inlined would do so.
UNOPTIMISED = tf.compat.v1.ConfigProto(
    graph_options={
        "rewrite_options": {"disable_meta_optimizer": True},
        "optimizer_options": {"opt_level": "L0", "do_function_inlining": True},
    }
)


def meta_graph(folder: Path) -> meta_graph_pb2.MetaGraphDef:
    stored = (folder / tf.saved_model.SAVED_MODEL_FILENAME_PB).read_bytes()
    return saved_model_pb2.SavedModel.FromString(stored).meta_graphs[0]


class Loaded:
    def __init__(self, folder: Path) -> None:
        stored = meta_graph(folder)
        self.signatures, saver = stored.signature_def, stored.saver_def
        with tf.Graph().as_default():
            tf.import_graph_def(stored.graph_def, name="")
            self._session = tf.compat.v1.Session(config=UNOPTIMISED)
        variables = str(folder / "variables" / "variables")
        self._session.run(saver.restore_op_name, {saver.filename_tensor_name: variables})

    def __call__(self, inputs: Arrays, signature: str = wire.DEFAULT) -> Arrays:
        ports = self.signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in ports.outputs.items()},
            {ports.inputs[name].name: array for name, array in inputs.items()},
        )
