"""Exported files, run by onnxruntime."""

import numpy as np
import onnx
import onnxruntime

import pybiooptim as pbo


def check_old_runtimes_can_load(model):
    """What onnxruntime 1.12, the first with opset 17, refuses or cannot do in float64."""
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
    made_by = {node.output[0]: node.op_type for node in model.graph.node}
    assert "IsNaN" not in made_by.values()
    before_tanh = {made_by[node.input[0]] for node in model.graph.node if node.op_type == "Tanh"}
    assert not before_tanh & {"Gemm", "Add"}  # an Add of zero is dropped, and the rest fused


def exported(model, folder, x):
    """The outputs of the model's ONNX file on `x`, by name."""
    path = folder / "model.onnx"
    pbo.export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    check_old_runtimes_can_load(onnx.load(path))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    values = session.run(None, {"inputs": np.ascontiguousarray(x, dtype=np.float64)})
    return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}
