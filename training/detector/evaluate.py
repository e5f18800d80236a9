"""AP50 of YOLOX-format ONNX models on the `val` scenes, fed as the daemon feeds them."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch
from torch import Tensor

from training.detector.boxes import anchor_grid, decode, pairwise_iou, share_inside
from training.detector.scenes import GREY, LABELS, Scene, corners, read_picture, read_scenes

NMS_IOU = 0.45
PUBLISHED = 0.4


class Model:
    """Persons and heads are its first two classes. Undescribed, it takes BGR, as YOLOX does."""

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session = onnxruntime.InferenceSession(path, options)
        description = self.session.get_modelmeta().custom_metadata_map.get("analyticsd", "{}")
        self.takes_rgb = json.loads(description).get("color") == "rgb"
        self.size, self.anchors = size, anchor_grid(*size)

    def __call__(self, picture: np.ndarray) -> dict[str, Tensor]:
        """For each class, rows of corners and score, best first."""
        ordered = picture if self.takes_rgb else picture[..., ::-1]
        canvas, scale, margins = letterbox(ordered, *self.size)
        images = canvas.transpose(2, 0, 1)[None].astype(np.float32)
        raw = torch.from_numpy(self.session.run(None, {"images": images})[0][0])
        boxes = (decode(raw, self.anchors) - torch.tensor(margins * 2)) / scale
        boxes = boxes.clamp(0).minimum(torch.tensor(picture.shape[1::-1] * 2))
        scores, classes = (raw[:, 4:5] * raw[:, 5:]).max(1)
        found = torch.cat([boxes, scores[:, None]], 1)
        return {label: suppress(found[classes == index]) for index, label in enumerate(LABELS)}


def letterbox(
    picture: np.ndarray, columns: int, rows: int
) -> tuple[np.ndarray, float, tuple[int, int]]:
    scale = min(columns / picture.shape[1], rows / picture.shape[0])
    width, height = round(picture.shape[1] * scale), round(picture.shape[0] * scale)
    left, top = (columns - width) // 2, (rows - height) // 2
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    canvas = np.full((rows, columns, 3), GREY, np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(
        picture, (width, height), interpolation=method
    )
    return canvas, scale, (left, top)


def suppress(found: Tensor) -> Tensor:
    found = found[found[:, 4] > 0.01]
    rectangles = torch.cat([found[:, :2], found[:, 2:4] - found[:, :2]], 1)
    kept = cv2.dnn.NMSBoxes(rectangles.tolist(), found[:, 4].tolist(), 0, NMS_IOU)
    return found[[int(index) for index in kept[:100]]]


def outcomes(found: Tensor, scene: Scene, label: str) -> list[tuple[float, bool]]:
    """Each box's score and whether it is right. As in COCO, a stray box in a crowd is left out."""
    truth = torch.from_numpy(corners(scene["boxes"], label))
    crowds = torch.from_numpy(corners(scene.get("ignore_regions", []), label))
    overlaps = pairwise_iou(found[:, :4], truth).numpy()
    in_crowd = (share_inside(found[:, :4], crowds) >= 0.5).any(1)
    results = []
    for score, row, is_excused in zip(found[:, 4].tolist(), overlaps, in_crowd, strict=True):
        is_right = bool(row.max(initial=0) >= 0.5)
        if is_right:
            overlaps[:, row.argmax()] = 0
        if is_right or not is_excused:
            results.append((score, is_right))
    return results


def figures(results: list[tuple[float, bool]], objects: int) -> dict[str, float]:
    """COCO's 101-point average precision, and precision and recall at the published score."""
    scores, right = np.array(sorted(results, key=lambda result: -result[0])).reshape(-1, 2).T
    precision, recall = right.cumsum() / np.arange(1, len(right) + 1), right.cumsum() / objects
    average = np.mean(
        [precision[recall >= level].max(initial=0) for level in np.linspace(0, 1, 101)]
    )
    published = right[scores >= PUBLISHED]
    return {
        "AP50": average,
        "precision": published.sum() / max(1, len(published)),
        "recall": published.sum() / objects,
    }


def report(model: Model, scenes: list[Scene]) -> None:
    pairs = [(scene, model(read_picture(scene))) for scene in scenes]
    for label in LABELS:
        complete = [(scene, found[label]) for scene, found in pairs if label in scene["exhaustive"]]
        objects = sum(len(corners(scene["boxes"], label)) for scene, _ in complete)
        if objects:
            results = [each for scene, found in complete for each in outcomes(found, scene, label)]
            line = ", ".join(
                f"{name} {value:.3f}" for name, value in figures(results, objects).items()
            )
            print(f"  {label}: {line} ({objects} in {len(complete)} scenes)")
    empty = [torch.cat([*found.values()]) for scene, found in pairs if is_empty(scene)]
    alarms = sum(bool((found[:, 4] >= PUBLISHED).any()) for found in empty)
    print(f"  empty scenes with a box: {alarms} of {len(empty)}")


def is_empty(scene: Scene) -> bool:
    return not scene["boxes"] and set(scene["exhaustive"]) == set(LABELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, nargs="+", required=True, help="folders or indexes")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 384), metavar=("W", "H"))
    arguments = parser.parse_args()

    scenes = [scene for scene in read_scenes(arguments.data, "val") if scene["exhaustive"]]
    if not scenes:
        raise SystemExit("no val scene lists an `exhaustive` class, so there is nothing to score")
    for path in arguments.models:
        print(path)
        report(Model(path, arguments.size), scenes)


if __name__ == "__main__":
    main()
