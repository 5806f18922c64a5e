# A detector for a few hundred labelled images on a laptop: pig ears, or any animal or part of one,
# in grey, colour or temperatures.
#
# As it stands it runs on a small generated sample of thermal sows. For real data, add
# data.root=FOLDER, a folder of images with YOLO, Pascal VOC or COCO labels.
# docs/recipes.md lists every key.
task: detection
seed: 0

data:
  root: null
  image_size: auto  # 320, or more where the boxes are small
  batch_size: 8
  split: auto

model:
  name: mobilenetv4_conv_small.e2400_r224_in1k
  pretrained: true

optimizer:
  name: muon
  lr: 0.002

# With none of these set, the length follows from the number of images.
trainer:
  max_epochs: null
  max_time: null  # DD:HH:MM:SS; ten minutes is 00:00:10:00
