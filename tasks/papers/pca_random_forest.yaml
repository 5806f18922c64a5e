# The PCA and random forest paper's best model for pig faces. docs/identity.md says which parts are our reading.
task: classical
data:
  split: supplied
model:
  name: random_forest
  components: 300
  options: {n_estimators: 70, criterion: entropy}
predict:
  majority: false  # true answers "unknown" unless over half of the trees agree
