"""How long a memory estimate of a local model takes, beside Accelerate's."""

import json
import statistics
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from measure import SLICERUN, goal, interleave, timed

ROUNDS = 50
GOAL_SECONDS = 0.01
LLAMA_7B = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "vocab_size": 32000,
}


class Hub(BaseHTTPRequestHandler):
    """Accelerate asks the Hub whether the model exists, even if it is a folder."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        info = {"id": "llama", "library_name": "transformers", "config": {}}
        self.wfile.write(json.dumps(info).encode())

    def log_message(self, *_):
        pass


def time_accelerate(folder):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "USE_TORCH_XLA": "0"}
        seconds = timed(["accelerate", "estimate-memory", "llama"], folder, **variables)
        hub.shutdown()
    return seconds


def run(folder):
    (folder / "llama").mkdir()
    (folder / "llama/config.json").write_text(json.dumps(LLAMA_7B))
    ours = [SLICERUN, "estimate-memory", "llama"]
    commands = {
        "slicerun, for a v3-8": [*ours, "--accelerator-type", "v3-8"],
        "slicerun, searching all slices": ours,
    }
    samples = interleave({n: partial(timed, c, folder) for n, c in commands.items()}, ROUNDS)
    slowest = max(map(statistics.median, samples.values()))
    peer = time_accelerate(folder)
    for name, values in samples.items():
        print(f"{name:32}{statistics.median(values) * 1000:.1f} ms")
    print(f"{'accelerate estimate-memory':32}{peer:.1f} s, {peer / slowest:.0f} times as long")
    print(goal("under 10 ms", slowest < GOAL_SECONDS))
