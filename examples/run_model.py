import numpy as np
import weftnn as ort

session = ort.InferenceSession("examples/digits/model.onnx")
[probabilities] = session.run(None, {"picture": np.ones((1, 1, 16, 16), np.float32)})
print(probabilities.shape)  # (1, 10)
