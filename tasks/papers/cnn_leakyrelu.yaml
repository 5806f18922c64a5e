# CNN-LeakyReLU, as the DISubNet paper trains it.
extends: papers/disubnet_v2
model:
  name: cnn_leakyrelu
optimizer:
  weight_decay: 0.0001  # the paper has an L2 penalty, and does not give its size
