# VGG16, as HorseNet fine-tunes it: first the new dense layers, then also the last block of three convolutions.
extends: papers/horsenet_cnn
model:
  name: horsenet_vgg16
  pretrained: true
  freeze: [1, 0.77]
