# The PCA and random forest paper's forest without PCA.
task: classical
model:
  name: random_forest
  options: {n_estimators: 65, criterion: gini}
