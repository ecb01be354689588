"""Exports an encoder and a merged decoder with Optimum: MODEL TASK FOLDER PACKAGES.

PACKAGES is a folder that holds Optimum and the release of Transformers that it needs.
"""

import sys

model, task, folder, packages = sys.argv[1:]
sys.path.insert(0, packages)

from optimum.exporters.onnx import main_export  # noqa: E402

main_export(model, folder, task=task, do_validation=False)
