# Recognises individual animals by their faces, coats or backs. Animals can be enrolled later with no training.
#
# As it stands it runs on a small generated sample of pig faces. For real data, add data.root=FOLDER,
# with a folder for each animal. docs/identity.md is the guide.
task: identity

data:
  root: null

augment:
  overhead: false  # true for backs seen from above, which point every way

predict:
  strangers: 0.05  # the share of strangers' pictures that may be given a name

# With none of these set, the length follows from the number of images.
trainer:
  max_epochs: null
  max_time: null  # DD:HH:MM:SS; three minutes is 00:00:03:00
