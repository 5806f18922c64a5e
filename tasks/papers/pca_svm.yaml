# PCA and an SVM, which the PCA and random forest paper compares. It gives no settings, so these are scikit-learn's.
task: classical
data:
  split: supplied
model:
  name: svm
  components: 300
