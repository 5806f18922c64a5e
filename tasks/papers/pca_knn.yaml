# PCA and nearest neighbours, which the PCA and random forest paper compares. It gives no settings, so these are scikit-learn's.
task: classical
data:
  split: supplied
model:
  name: knn
  components: 300
