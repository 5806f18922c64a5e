# HorseNet's own CNN, at the settings of Atitallah et al. The paper's other two networks extend this.
# docs/classifiers.md says which parts are our reading. For its two classes, add data.classes.
task: classification

data:
  split: supplied
  sample: horses
  image_size: 224
  square: true
  batch_size: 64
  val_share: 0.19
  test_share: 0.12
  balance: 1

model:
  name: horsenet_cnn
  pretrained: false

optimizer: {name: adam, lr: 0.0001, final_lr: 1, weight_decay: 0, label_smoothing: 0, ema: false}
augment: {flip: 0.5, overhead: false, rotate: 180, zoom: 0.2, brightness: 0.2}

trainer:
  gradient_clip_val: null
