# InceptionV3, as HorseNet fine-tunes it: first the new dense layers, then also the last two modules.
extends: papers/horsenet_cnn
data:
  image_size: 75  # the paper's 71 is below this network's minimum
model:
  name: horsenet_inception_v3
  pretrained: true
  freeze: [1, 0.81]
