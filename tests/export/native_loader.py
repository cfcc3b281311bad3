"""Runs SavedModels through TensorFlow's C API, as TF Serving's loader does, with NumPy alone.

Usage: python native_loader.py LIBRARY. Each line of input names a job's JSON file, and is echoed
when the job is done. A job names a model, its tensors, the session's settings, an .npz of inputs
and an .npz to write; a failure is written as `code` and `message`.
"""

import ctypes
import functools
import json
import sys
from pathlib import Path

import numpy as np

POINTER, INT, SIZE, TEXT = ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t, ctypes.c_char_p
DTYPES = {1: np.dtype("float32"), 3: np.dtype("int32"), 10: np.dtype("bool")}
PROTOTYPES = {
    "TF_NewStatus": (POINTER,),
    "TF_NewGraph": (POINTER,),
    "TF_NewSessionOptions": (POINTER,),
    "TF_SetConfig": (None, POINTER, TEXT, SIZE, POINTER),
    "TF_GetCode": (INT, POINTER),
    "TF_Message": (TEXT, POINTER),
    "TF_LoadSessionFromSavedModel": (POINTER, POINTER, POINTER, TEXT, POINTER, INT, *[POINTER] * 3),
    "TF_GraphOperationByName": (POINTER, POINTER, TEXT),
    "TF_AllocateTensor": (POINTER, INT, POINTER, INT, SIZE),
    "TF_TensorData": (POINTER, POINTER),
    "TF_TensorByteSize": (SIZE, POINTER),
    "TF_TensorType": (INT, POINTER),
    "TF_NumDims": (INT, POINTER),
    "TF_Dim": (ctypes.c_int64, POINTER, INT),
    "TF_SessionRun": (
        None,
        *[POINTER] * 4,
        INT,
        POINTER,
        POINTER,
        INT,
        POINTER,
        INT,
        POINTER,
        POINTER,
    ),
}


class Port(ctypes.Structure):
    _fields_ = (("operation", POINTER), ("index", INT))


class Session:
    def __init__(self, api, folder, config):
        self.api, self.graph, self.status = api, api.TF_NewGraph(), api.TF_NewStatus()
        tags, options = (TEXT * 1)(b"serve"), api.TF_NewSessionOptions()
        api.TF_SetConfig(options, config, len(config), self.status)
        self.handle = api.TF_LoadSessionFromSavedModel(
            options,
            None,
            folder.encode(),
            tags,
            1,
            self.graph,
            None,
            self.status,
        )
        assert api.TF_GetCode(self.status) == 0, api.TF_Message(self.status)

    def run(self, feeds, fetches):
        api = self.api
        values = (POINTER * len(feeds))(*map(self._tensor, feeds.values()))
        results = (POINTER * len(fetches))()
        inputs = (self._ports(feeds), values, len(feeds))
        outputs = (self._ports(fetches.values()), results, len(fetches))
        api.TF_SessionRun(self.handle, None, *inputs, *outputs, None, 0, None, self.status)
        if code := api.TF_GetCode(self.status):
            return {"code": code, "message": api.TF_Message(self.status).decode()}
        return dict(zip(fetches, map(self._array, results), strict=True))

    def _ports(self, names):
        parts = [name.split(":") for name in names]
        find = self.api.TF_GraphOperationByName
        return (Port * len(parts))(
            *(Port(find(self.graph, op.encode()), int(i)) for op, i in parts)
        )

    def _tensor(self, array):
        code = next(code for code, dtype in DTYPES.items() if dtype == array.dtype)
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        tensor = self.api.TF_AllocateTensor(code, shape, array.ndim, array.nbytes)
        ctypes.memmove(self.api.TF_TensorData(tensor), array.tobytes(), array.nbytes)
        return tensor

    def _array(self, tensor):
        api = self.api
        data = ctypes.string_at(api.TF_TensorData(tensor), api.TF_TensorByteSize(tensor))
        shape = [api.TF_Dim(tensor, axis) for axis in range(api.TF_NumDims(tensor))]
        return np.frombuffer(data, DTYPES[api.TF_TensorType(tensor)]).reshape(shape)


def main(library):
    api = ctypes.CDLL(library)
    for name, (result, *arguments) in PROTOTYPES.items():
        getattr(api, name).restype, getattr(api, name).argtypes = result, arguments
    open_session = functools.lru_cache(1)(functools.partial(Session, api))
    for line in sys.stdin:
        job = json.loads(Path(line.strip()).read_text())
        session = open_session(job["model"], bytes.fromhex(job["config"]))
        feeds = {job["feeds"][name]: array for name, array in np.load(job["inputs"]).items()}
        np.savez(job["outputs"], **session.run(feeds, job["fetches"]))
        assert not {"tensorflow", "keras", "ldamp_tf"} & sys.modules.keys()
        print(line, end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
