"""Trains pitch.kiln on recordings of any length, and skips those that do not fit in its memory budget."""

from pathlib import Path

import numpy as np

import kiln

EXAMPLES = 300

model = kiln.compile(Path(__file__).with_name("pitch.kiln"), memory_budget="4MiB")
print("the longest that fits:", model.memory("train", max="T")["max"])

random = np.random.default_rng(0)
losses = []
for _ in range(EXAMPLES):
    length, label = 100 + int(random.lognormal(7, 2)), random.integers(2)
    sound = np.sin(np.arange(length) * (1.5 if label else 0.3)) + random.normal(0, 0.5, length)
    try:
        losses.append(model.train(sound, label))
    except MemoryError:  # The params and the optimizer's state are as they were, so the loop just goes on.
        print("skipped one of length", length)

print(f"trained on {len(losses)} of {EXAMPLES}")
print(f"loss: {np.mean(losses[:10]):.3f} at first, {np.mean(losses[-10:]):.3f} at last")
