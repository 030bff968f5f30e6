"""A plain script, with state at its top level, for a chip with two devices."""

import json
import os
import pickle
import signal
import sys
import threading
import time

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.runtime as xr


class Settings:
    pass


def on_signal(*_):
    global was_signalled  # noqa: PLW0603
    was_signalled = True


os.environ["SET_AFTER"] = "the definitions"
rank = xr.global_ordinal()
was_signalled = False
signal.signal(signal.SIGUSR1, on_signal)
xm.rendezvous("every thread has set its globals")
if threading.current_thread() is threading.main_thread():
    os.kill(os.getpid(), signal.SIGUSR1)
while not was_signalled:
    time.sleep(0.01)

total = xm.all_reduce("sum", torch.tensor(float(rank)).to(torch_xla.device())).item()
facts = {
    "rank": rank,
    "name": __name__,
    "process": os.getpid(),
    "total": total,
    "pickles": isinstance(pickle.loads(pickle.dumps(Settings())), Settings),
}
os.write(1, f"RESULT {json.dumps(facts)}\n".encode())

xm.rendezvous("every thread has reported")
if rank == int(sys.argv[1]):
    raise ValueError("one thread fails")
xm.rendezvous("the failed thread never comes")
