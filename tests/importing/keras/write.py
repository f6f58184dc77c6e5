"""Writes `keras-VERSION.zip` here: tiny networks saved by real Keras, with its predictions.

Keras is no dependency of foldkin. Run this once in a throwaway environment for each version:

    Python 3.8,  tensorflow-cpu==2.2.0, h5py==2.10.0  (CATHe's own versions; Keras 2.3.0-tf)
    Python 3.11, tensorflow-cpu==2.15.1               (Keras 2.15.0)
    Python 3.11, tensorflow-cpu==2.15.1, keras==3.6.0
"""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

if tf.__version__.startswith("2.2."):
    keras = tf.keras
else:
    import keras

WIDTH, CLASSES = 16, 5
layers = keras.layers
Dense, Norm = layers.Dense, layers.BatchNormalization


def chain(*steps):
    start = end = keras.Input((WIDTH,))
    for step in steps:
        end = step(end)
    return keras.Model(start, end)


def output():
    return Dense(CLASSES, activation="softmax")


def leaky_block():
    return [Dense(6), layers.LeakyReLU(0.05), Norm(), layers.Dropout(0.5)]


def networks():
    yield "paper", chain(Dense(8, activation="relu"), Norm(), layers.Dropout(0.3), output())
    yield "repository", chain(*leaky_block(), *leaky_block(), *leaky_block(), output())
    # Batch norm first, last, on both sides of an activation, and without each of its parts.
    steps = [Norm(), Dense(7, use_bias=False), Norm(center=False, epsilon=0.1)]
    steps += [layers.ReLU(negative_slope=0.2), Norm(scale=False), layers.Activation("relu")]
    steps += [layers.GaussianNoise(1.0), Dense(6), Dense(CLASSES), Norm(), layers.Softmax()]
    yield "unusual", keras.Sequential([keras.Input((WIDTH,)), *steps])

    yield "tanh", chain(Dense(4, activation="tanh"), output())
    yield "capped", chain(Dense(4), layers.ReLU(max_value=6), output())
    yield "layer_norm", chain(layers.LayerNormalization(), output())
    yield "logits", chain(Dense(CLASSES))
    yield "noisy", chain(lambda x: layers.Dropout(0.5)(x, training=True), output())
    yield "residual", chain(lambda x: layers.Add()([x, Dense(WIDTH)(x)]), output())
    shared = Dense(WIDTH)
    yield "shared", chain(shared, shared, output())
    start = keras.Input((WIDTH,))
    hidden = Dense(4)(start)
    yield "two_outputs", keras.Model(start, [hidden, output()(hidden)])


random = np.random.RandomState(0)
inputs = random.normal(size=(12, WIDTH)).astype(np.float32)
predictions = {"inputs": inputs}
with tempfile.TemporaryDirectory() as folder:
    for name, network in networks():
        if name in ("paper", "repository", "unusual"):
            # Fresh batch norm does nothing, so it would hide a wrong folding.
            for weight in network.weights:
                is_positive = "variance" in weight.name or "gamma" in weight.name
                shape = tuple(weight.shape)
                values = random.uniform(0.5, 2, shape) if is_positive else random.randn(*shape) / 2
                weight.assign(values.astype(np.float32))
            predictions[name] = np.asarray(network(inputs, training=False))
            network.compile("adam", "categorical_crossentropy")
        network.save(f"{folder}/{name}.h5")
    np.savez(f"{folder}/predictions.npz", **predictions)
    target = Path(__file__).with_name(f"keras-{keras.__version__}.zip")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as archive:
        for path in sorted(Path(folder).iterdir()):
            archive.write(path, path.name)
