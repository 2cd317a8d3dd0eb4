"""Neural networks in integers, with the arithmetic of the reference kernels of TensorFlow Lite Micro."""
