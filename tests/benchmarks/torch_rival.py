"""PyTorch's side of the training benchmark. It runs in PyTorch's own Python, without cnnviz.

For each line on stdin it trains for that many seconds, and prints the pictures a second.
"""

import json
import sys
import time

import numpy as np
import torch
from torch import nn


def main(task_path):
    task = np.load(task_path)
    pictures, labels = torch.from_numpy(task["pictures"]), torch.from_numpy(task["labels"])
    batch_size = int(task["batch_size"])
    torch.set_num_threads(2)
    layers = [getattr(nn, name)(*settings) for name, *settings in json.loads(str(task["layers"]))]
    model = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), float(task["rate"]), fused=True)
    print(torch.__version__, sum(weights.numel() for weights in model.parameters()), flush=True)

    def batches():
        while True:
            yield from torch.randperm(len(labels)).split(batch_size)

    upcoming = batches()
    for line in sys.stdin:
        count, began = 0, time.perf_counter()
        while time.perf_counter() - began < float(line):
            chosen = next(upcoming)
            batch = pictures[chosen].to(torch.float32, memory_format=torch.channels_last).div_(255)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), labels[chosen]).backward()
            optimizer.step()
            count += len(chosen)
        print(count / (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
