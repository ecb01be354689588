"""Exports two of Keras's recurrent layers and a classifier, with seeded weights, by tf2onnx."""

import argparse

import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layer", choices=["GRU", "LSTM"])
    parser.add_argument("path")
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    layers = [keras.Input((None, 64))]
    for is_first in True, False:
        if args.layer == "LSTM":  # tf2onnx makes one node of an LSTM that skips no padding.
            layers.append(keras.layers.Masking())
        recurrent = getattr(keras.layers, args.layer)
        layers.append(recurrent(128, return_sequences=is_first, bias_initializer="random_normal"))
    model = keras.Sequential([*layers, keras.layers.Dense(10)])
    x = np.random.default_rng(0).standard_normal((2, 20, 64), np.float32)
    expected = model(x).numpy()
    signature = [tf.TensorSpec((None, None, 64), name="input")]
    model.export(args.path, format="onnx", verbose=False, input_signature=signature)

    if sum(node.op_type == "Loop" for node in onnx.load(args.path).graph.node) != 2:
        raise ValueError(f"the {args.layer} layers were not exported as loops")
    (found,) = onnxruntime.InferenceSession(args.path).run(None, {"input": x})
    np.testing.assert_allclose(found, expected, atol=1e-4)


if __name__ == "__main__":
    main()
