# Which detector for my data? Ours on three backbones, and the smallest of each family in TIRPigEar.
#
#   livestock-vision sweep pig_ear_sweep data.root=barn sweep.max_time=00:01:00:00 sweep.max_latency_ms=20
#
# With no data.root it runs on the generated sample. docs/sweeps.md lists the keys.
extends: pig_ear

sweep:
  # Not every family has weights that can be fetched, so all of those start from random ones.
  trials:
    - {model.name: mobilenetv4_conv_small.e2400_r224_in1k}
    - {model.name: mobilenetv3_large_100}
    - {model.name: resnet18}
    - {model.name: yolov5n, model.pretrained: false}
    - {model.name: yolov6n, model.pretrained: false}
    - {model.name: yolov7-tiny, model.pretrained: false}
    - {model.name: yolov8n, model.pretrained: false}
    - {model.name: yolov9t, model.pretrained: false}
    - {model.name: yolov10n, model.pretrained: false}
    - {model.name: yolo11n, model.pretrained: false}
    - {model.name: rtdetr-l, model.pretrained: false}
