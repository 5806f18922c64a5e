# TIRPigEar's 37 detectors at its settings. Run it with sweep, on GPUs: each model takes 200 epochs.
# docs/detectors.md says where each network differs from the paper's.
task: detection

data: {split: supplied, image_size: 640, batch_size: 16}
model: {pretrained: false}
optimizer: {name: sgd, lr: 0.01, final_lr: 0.01, momentum: 0.937, weight_decay: 0.0005}
augment: {crop: 1, overhead: false, rotate: 0, zoom: 0.5}
trainer: {max_epochs: 200}

sweep:
  score: map50
  grid:
    model.name: [
      YOLOv5n, YOLOv5s, YOLOv5m, YOLOv5l, YOLOv5x,
      YOLOv6n, YOLOv6s, YOLOv6m, YOLOv6l,
      YOLOv7-tiny, YOLOv7, YOLOv7-x,
      YOLOv8n, YOLOv8s, YOLOv8m, YOLOv8l, YOLOv8x,
      RT-DETR-l, RT-DETR-resnet50, RT-DETR-resnet101, RT-DETR-x,
      YOLOv9t, YOLOv9s, YOLOv9m, YOLOv9c, YOLOv9e,
      YOLOv10n, YOLOv10s, YOLOv10m, YOLOv10b, YOLOv10l, YOLOv10x,
      YOLOv11n, YOLOv11s, YOLOv11m, YOLOv11l, YOLOv11x,
    ]
