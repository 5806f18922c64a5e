# A classifier for grey thermal frames or clips, as pictures or as temperatures.
#
# As it stands it runs on a small generated sample of pens. For real data, add data.root=FOLDER,
# with a folder for each class. docs/classification.md is the guide.
extends: horse_colic

data:
  sample: pens

augment:
  brightness: 0  # brightness is temperature, which may be what tells the classes apart
  grey: 0
  zoom: 0.1  # whole pens, with animals at their edges
