"""Exported files, run by onnxruntime."""

import numpy as np
import onnx
import onnxruntime

import pybiooptim as pbo


def exported(model, folder, x):
    """The outputs of the model's ONNX file on `x`, by name."""
    path = folder / "model.onnx"
    pbo.export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    values = session.run(None, {"inputs": np.ascontiguousarray(x, dtype=np.float64)})
    return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}
