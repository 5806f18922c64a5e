# DurocMien's Stacked DenseNet, on whole frames of one animal. The paper gives few settings, so the rest are
# those of Graving et al., eLife 8:e47994, whose network it uses. docs/pose-networks.md says which parts are our reading.
task: keypoints

data:
  split: supplied
  crop_animals: false
  image_size: 160
  batch_size: 16
  val_share: 0.1

model:
  name: stacked_densenet
  pretrained: true
  options: {stacks: 1, growth_rate: 48, bottleneck: 1, compression: 0.5, downsample: 2, sigma: 5}

optimizer: {name: adam, lr: 0.001, final_lr: 1, weight_decay: 0, ema: false, patience: 50}

augment:
  flip: 0.5
  overhead: true
  rotate: 0
  zoom: 0.1
  brightness: 0.2
  extra:
    GaussNoise: {p: 0.5, std_range: [0.01, 0.05]}
    PixelDropout: {p: 0.5, dropout_prob: 0.02}
    GaussianBlur: {p: 0.25, sigma_limit: [0.3, 1.0]}
    Sharpen: {p: 0.25}

trainer:
  max_epochs: 1000
  gradient_clip_val: null
