"""Fuses a BERT with ONNX Runtime's transformers optimiser, which needs PyTorch's SymPy.

export_optimized.py SOURCE TARGET
"""

import sys

from onnxruntime.transformers.optimizer import optimize_model

optimize_model(sys.argv[1], "bert", opt_level=0).save_model_to_file(sys.argv[2])
