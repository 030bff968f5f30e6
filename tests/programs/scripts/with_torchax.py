"""Trains a PyTorch model on the CPU, and again through torchax with the batch split over a pod."""

import copy
import json

import jax
import torch
import torchax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from torchax import interop

STEPS, RATE = 4, 0.1

jax.distributed.initialize()
mesh = jax.make_mesh((jax.device_count(),), ("data",), (jax.sharding.AxisType.Auto,))
torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Embedding(32, 16), torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 32)
)
tokens = torch.randint(32, (16,))
labels = (tokens + 1) % 32

reference = copy.deepcopy(model)
optimizer = torch.optim.SGD(reference.parameters(), RATE)
on_cpu = []
for _ in range(STEPS):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(reference(tokens), labels)
    loss.backward()
    optimizer.step()
    on_cpu.append(loss.item())


def place(tensor, *axes):
    array = jax.device_put(tensor.detach().numpy(), NamedSharding(mesh, P(*axes)))
    return interop.torch_view(array)


def loss_of(weights, tokens, labels):
    logits = torch.func.functional_call(model, weights, tokens)
    return torch.nn.functional.cross_entropy(logits, labels)


@interop.jax_jit
def train_step(weights, *batch):
    loss, gradients = interop.jax_value_and_grad(loss_of)(weights, *batch)
    return loss, {name: weights[name] - RATE * gradients[name] for name in weights}


weights = {name: place(tensor) for name, tensor in model.named_parameters()}
batch = place(tokens.int(), "data"), place(labels.int(), "data")
torchax.enable_globally()
on_tpu = []
for _ in range(STEPS):
    loss, weights = train_step(weights, *batch)
    on_tpu.append(loss.item())
platforms = [device.platform for device in loss.jax().sharding.device_set]
print("RESULT", json.dumps({"on_cpu": on_cpu, "on_tpu": on_tpu, "platforms": platforms}))
