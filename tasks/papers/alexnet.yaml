# AlexNet, as the DISubNet paper trains it.
extends: papers/disubnet_v2
model:
  name: alexnet
