# The PCA and random forest paper's forest without PCA.
task: classical
data:
  split: supplied
model:
  name: random_forest
  options: {n_estimators: 65, criterion: gini}
