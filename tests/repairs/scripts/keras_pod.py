"""Keras's own recipe for several hosts, which agree on a seed through their CPUs."""

import json
import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

if os.environ["JAX_PLATFORMS"] != "cpu":
    keras.distribution.initialize()
    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
unseeded = keras.random.normal((4,)).tolist()

keras.utils.set_random_seed(0)
layers = keras.layers.Dense(8, "tanh"), keras.layers.BatchNormalization(), keras.layers.Dense(1)
model = keras.Sequential([keras.Input((4,)), *layers])
model.compile(keras.optimizers.SGD(0.05, momentum=0.5), "mse")
rows = np.random.default_rng(0).standard_normal((16, 4), np.float32)
own = rows[jax.process_index() :: jax.process_count()]
facts = {
    "is_numbered_alike": jax.process_index() == jax.process_index("cpu"),
    "unseeded": unseeded,
    "losses": [float(model.train_on_batch(own, own[:, :1])) for _ in range(4)],
    "weights": np.concatenate([array.ravel() for array in model.get_weights()]).tolist(),
}
print("RESULT", json.dumps(facts))
