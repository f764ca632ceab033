"""A model as one ONNX graph. Each function here mirrors the step that it takes, and changes when that does."""
