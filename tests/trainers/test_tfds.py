import http.server
import socket
import threading

import numpy as np
import pytest

from ldamp_tf import InputError
from trainers.data import sources

tfds = sources.offline_tfds()


class Greys(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    url = None

    def _info(self):
        features = tfds.features.FeaturesDict({"scan": tfds.features.Image(shape=(None, None, 1))})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, manager):
        if self.url:
            manager.download(self.url)
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        return ((i, {"scan": np.full((9, 9 + i, 1), 51 * i, np.uint8)}) for i in range(5))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))  # Read on import.


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_prepared_data_set_is_read_without_the_network(file_format, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    with pytest.raises(InputError, match="--download"):
        sources.open_source("tfds:greys")
    if file_format != "tfrecord":
        Greys(file_format=file_format).download_and_prepare()
    training, validation = sources.hold_out(sources.open_source("tfds:greys", download=True))
    assert (len(training), len(validation)) == (4, 1)
    assert sorted(round(5 * image.mean()) for image in [*training, *validation]) == [0, 1, 2, 3, 4]

    next(tmp_path.rglob(f"*.{file_format}-*")).write_bytes(b"damaged" * 9)
    with pytest.raises(InputError, match=r"^cannot read tfds:greys .*$"):
        list(sources.open_source("tfds:greys"))


@pytest.mark.parametrize(("name", "words"), [("huggingface:x", "community"), ("none", "catalogue")])
def test_other_names_are_refused(name, words):
    with pytest.raises(InputError, match=words):
        sources.open_source(f"tfds:{name}")


def test_a_failed_download_is_one_line(monkeypatch):
    class Missing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Missing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(Greys, "url", f"http://127.0.0.1:{server.server_port}/greys.zip")
        with pytest.raises(InputError, match=r"^cannot download .* tfds:greys: .*404.*$"):
            sources.open_source("tfds:greys", download=True)
        server.shutdown()
