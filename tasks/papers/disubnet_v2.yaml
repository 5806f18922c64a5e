# DISubNetV2, at the settings of Colaco et al., Animals 13(7):1184. The paper's other networks extend this.
# It also tries learning rates of 0.01 and 0.0001. docs/classifiers.md says which parts are our reading.
task: classification

data:
  split: supplied
  sample: pens
  image_size: 112
  square: true
  batch_size: 32
  val_share: 0.2
  test_share: 0.2
  balance: 0

model:
  name: disubnet_v2
  pretrained: false

optimizer: {name: adam, lr: 0.001, final_lr: 1, weight_decay: 0, label_smoothing: 0, ema: false}
augment: {flip: 0, overhead: false, rotate: 0, zoom: 0, brightness: 0}

trainer:
  max_epochs: 100
  gradient_clip_val: null
