# Keypoints for one animal a frame or a whole pen: pigs, cattle, sheep, mice, from above or from the side.
#
# As it stands it runs on a small generated sample of pigs. For real data, add data.root=FOLDER, with
# COCO keypoints, YOLO pose, DeepLabCut, SLEAP or DeepPoseKit labels. The skeleton comes from the labels.
# docs/keypoints.md is the manual, and docs/recipes.md lists every key.
task: keypoints
seed: 0

data:
  root: null
  skeleton: auto  # or a CSV of name,parent,swap
  image_size: auto  # of one animal's crop: about 160 x 160, in the animals' own shape

model:
  name: mobilenetv4_conv_small.e2400_r224_in1k
  pretrained: true

optimizer:
  name: muon
  lr: 0.008

augment:
  brightness: 0.4
  grey: 0.15

predict:
  views: 2  # each crop and its mirror image

# With none of these set, the length follows from the number of animals.
trainer:
  max_epochs: null
  max_time: null  # DD:HH:MM:SS; ten minutes is 00:00:10:00
