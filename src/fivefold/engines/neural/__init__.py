"""Fully connected networks in float32: their layout, backpropagation, and steps of gradient descent."""
