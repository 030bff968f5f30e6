"""Small model files, and a server on loopback that answers as the Hub does."""

import json
import math
import re
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LLAMA_7B = {
    "architectures": ["LLaMAForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_attention_heads": 32,
    "num_hidden_layers": 32,
    "torch_dtype": "float16",
    "vocab_size": 32000,
}
LLAMA_7B_PARAMETERS = 6_738_415_616


def framed(header, data=0):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data)


def header_of(shapes, dtype="F16", width=2):
    """Returns the header and the size of the data that it describes."""
    header, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + width * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    return header, end


def safetensors(shapes, **kind):
    return framed(*header_of(shapes, **kind))


def sharded(*shards):
    """The files of a model that is stored in several, by name."""
    names = [f"model-{i + 1:05}-of-{len(shards):05}.safetensors" for i in range(len(shards))]
    pairs = list(zip(names, shards, strict=True))
    index = {"weight_map": {tensor: name for name, shard in pairs for tensor in shard}}
    files = {name: safetensors(shard) for name, shard in pairs}
    return {**files, "model.safetensors.index.json": json.dumps(index).encode()}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_file(self, content):
        hub = self.server
        size = len(content) + hub.padding
        if hub.honours_range:
            last = int(re.fullmatch(r"bytes=0-(\d+)", self.headers["Range"])[1])
            part = content[: last + 1]
            where = f"bytes 0-{len(part) - 1}/{size}"
            self._head(206, {"Content-Range": where, "Content-Length": len(part)})
            hub.sent += len(part)
            self.wfile.write(part[: hub.hangs_up_after])
            return
        self._head(200, {"Content-Length": size})
        self.wfile.write(content)
        for _ in range(hub.padding >> 16):
            self.wfile.write(bytes(1 << 16))
            hub.sent += 1 << 16

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["Authorization"]))
        answer = hub.answers.get(self.path, hub.otherwise)
        try:
            if isinstance(answer, bytes):
                self._send_file(answer)
            else:
                self._head(answer[0], {**answer[1], "Content-Length": 0})
        except ConnectionError:
            pass


class Hub(ThreadingHTTPServer):
    """`answers` maps a path to a file's bytes, or to a status and headers."""

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.answers = {}
        self.otherwise = (404, {"X-Error-Code": "EntryNotFound"})
        self.requests = []
        self.honours_range = True
        self.padding = 0  # zeros after each file
        self.hangs_up_after = None
        self.sent = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, files, name="org/model", revision="main"):
        for file, content in files.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.answers[f"/{name}/resolve/{revision}/{file}"] = data

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
