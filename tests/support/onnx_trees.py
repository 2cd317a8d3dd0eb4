"""Converting trees to ONNX, and running the result."""

import numpy as np
import pytest

ort, skl2onnx, onnxmltools, xgb, lgb = map(
    pytest.importorskip, ("onnxruntime", "skl2onnx", "onnxmltools", "xgboost", "lightgbm")
)


def run(graph, rows):
    """ONNX Runtime's first output."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = ort.InferenceSession(graph.SerializeToString(), options)
    names = [given.name for given in session.get_inputs()]
    parts = [rows] if len(names) == 1 else [rows[[column]].to_numpy() for column in rows]
    return np.ravel(session.run(None, dict(zip(names, parts, strict=True)))[0])


def saved(graph, folder):
    (path := folder / "model.onnx").write_bytes(graph.SerializeToString())
    return path


def converted(model, rows, **keys):
    if not isinstance(model, xgb.XGBModel | lgb.LGBMModel):
        return skl2onnx.to_onnx(model, rows[:1])
    convert = onnxmltools.convert_xgboost if isinstance(model, xgb.XGBModel) else onnxmltools.convert_lightgbm
    given = onnxmltools.convert.common.data_types.FloatTensorType([None, rows.shape[1]])
    return convert(model, initial_types=[("rows", given)], **keys)
