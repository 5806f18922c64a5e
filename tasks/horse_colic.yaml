# A classifier for colour pictures or clips: signs of colic, postures, or any other state of an animal.
#
# As it stands it runs on a small generated sample of horses. For real data, add data.root=FOLDER,
# with a folder for each class. docs/classification.md is the guide.
task: classification

data:
  root: null
  sample: horses
  classes: null  # to merge behaviours: {rolling: abnormal, pawing: abnormal}

augment:
  brightness: 0.3
  grey: 0.2  # barn cameras turn grey at night

predict:
  views: 4  # 1 predicts up to four times as fast, and a little worse
  sensitivity: null  # for two classes, such as 0.95

# With none of these set, the length follows from the number of images.
trainer:
  max_epochs: null
  max_time: null  # DD:HH:MM:SS; five minutes is 00:00:05:00
