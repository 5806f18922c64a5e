# The module is found beside this file. Add data.root=FOLDER for real data.
task: counting:CountingTask
trainer:
  max_epochs: 10
