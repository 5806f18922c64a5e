# The HorseNet paper's comparison of three networks. Run it with sweep.
sweep:
  score: accuracy
  grid:
    recipe:
      - papers/horsenet_cnn
      - papers/horsenet_vgg16
      - papers/horsenet_inception_v3
