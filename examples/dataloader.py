"""An endless torch DataLoader of labelled days, each from a home that it has not given before."""

from datetime import date, timedelta
from itertools import count, islice

import numpy as np
import torch
from torch.utils import data

from cag_runtime import Sampler

LABELS = ("Kettle", "Dishwasher", "WashingMachine", "Microwave")


class Homes(data.IterableDataset):
    """Batches of watts: the mains as (batch, 1440), and the labels as (batch, LABELS, 1440)."""

    def __init__(self, seed: int, batch: int = 64) -> None:
        self.homes, self.seed, self.batch = Sampler.from_scenario("nilm"), seed, batch

    def __iter__(self):
        worker = data.get_worker_info()
        for number in count(worker.id, worker.num_workers) if worker else count():
            start = date(2027, 1, 1) + timedelta(days=number * 101 % 365)  # Every season and weekday.
            day = self.homes.sample(self.batch, "1d", seed=self.seed, first=number * self.batch, start=start)
            yield torch.from_numpy(day.mains), torch.from_numpy(np.stack([day[x] for x in LABELS], axis=1))


if __name__ == "__main__":
    for mains, labels in islice(data.DataLoader(Homes(seed=0), batch_size=None, num_workers=2), 4):
        print(tuple(mains.shape), tuple(labels.shape), f"{mains.mean():.0f} W")
