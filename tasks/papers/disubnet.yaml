# The DISubNet paper's comparison: eight networks at three learning rates. Run it with sweep.
sweep:
  score: accuracy
  grid:
    recipe:
      - papers/lenet5
      - papers/alexnet
      - papers/disubnet_vgg16
      - papers/disubnet_xception
      - papers/cnn_leakyrelu
      - papers/cnn_inception
      - papers/disubnet_v1
      - papers/disubnet_v2
    optimizer.lr: [0.01, 0.001, 0.0001]
