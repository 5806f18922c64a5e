"""A detector's boxes with onnxruntime alone: python examples/stock_onnxruntime.py RUN PICTURE"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, picture = Path(sys.argv[1], "model"), ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
card = json.loads((model / "model.json").read_text("utf-8"))
size = card["canvas"]["width"], card["canvas"]["height"]
canvas = ImageOps.pad(picture, size, Image.Resampling.BOX, (114, 114, 114), (0, 0))
session = onnxruntime.InferenceSession(model / "model.onnx")
boxes, scores, classes = session.run(None, {"images": np.asarray(canvas, np.float32)[None] / 255})
zoom = min(size[0] / picture.width, size[1] / picture.height)
for box, score, index in zip(boxes[0] / zoom, scores[0], classes[0], strict=True):
    if score >= card["threshold"]:
        print(card["classes"]["names"][index], score, *box)
