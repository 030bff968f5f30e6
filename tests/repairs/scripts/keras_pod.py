"""Keras's own recipe for several hosts, which agree on a seed through their CPUs."""

import json
import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

keras.distribution.initialize()
keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
rows = np.ones((8, 4), "float32")
facts = {
    "is_numbered_alike": jax.process_index() == jax.process_index("cpu"),
    "first_weights": model.get_weights()[0].tolist(),
    "losses": [float(model.train_on_batch(rows, rows[:, :1])) for _ in range(2)],
}
print("RESULT", json.dumps(facts))
