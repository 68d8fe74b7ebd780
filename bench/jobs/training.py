"""Trains a small network on the CPU. It says when it is warm, and goes on until it is killed."""

import importlib
import itertools
from typing import Any

torch: Any = importlib.import_module("torch")
torch.set_num_threads(1)
layers = torch.nn
model = layers.Sequential(layers.Conv2d(3, 16, 3), layers.BatchNorm2d(16), layers.ReLU(),
                          layers.MaxPool2d(2), layers.Flatten(), layers.Linear(16 * 15 * 15, 128),
                          layers.ReLU(), layers.Linear(128, 10))
optimiser = torch.optim.Adam(model.parameters())
pictures = torch.utils.data.TensorDataset(torch.randn(512, 3, 32, 32), torch.randint(10, (512,)))
for epoch in itertools.count():
    for batch, labels in torch.utils.data.DataLoader(pictures, batch_size=16, shuffle=True):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), labels).backward()
        optimiser.step()
    if epoch == 1:
        print("warm", flush=True)
