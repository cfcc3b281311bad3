"""The certified solver. It loads no TensorFlow, except through `tensors` for an export."""
