# The PCA and random forest paper's comparison of six models. Run it with sweep.
sweep:
  score: accuracy
  grid:
    recipe:
      - papers/svm
      - papers/knn
      - papers/random_forest
      - papers/pca_svm
      - papers/pca_knn
      - papers/pca_random_forest
