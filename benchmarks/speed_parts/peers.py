"""What CAG is compared with. Each gives a call, and the number of values that the call makes."""

import contextlib
import io
from collections.abc import Callable

import numpy as np
import torch

from cag_runtime.model.loading import Model
from cag_runtime.rendering.generators import Session
from cag_training.generators.networks.generator import INPUTS
from cag_training.run import Run

Work = tuple[Callable[[], object], int]

HOMES, DAYS, APPLIANCES, ROWS = 50, 4, 14, 1024


def ramp() -> Work:
    """Homes of 14 flat-block appliances at RAMP's one period, a minute. Every appliance's steps count."""
    from ramp import UseCase, User

    home = User("home", HOMES)
    for number in range(APPLIANCES):
        minutes = (10, 30, 60, 120, 300, 600, 1200)[number % 7]
        appliance = home.add_appliance(
            name=f"appliance {number}", power=100, func_time=minutes, func_cycle=minutes // 5, num_windows=1
        )
        appliance.windows(window_1=[0, 1440], random_var_w=0)
    with contextlib.redirect_stdout(io.StringIO()):
        case = UseCase(users=[home])
        case.initialize(num_days=DAYS)
    return case.generate_daily_load_profiles, HOMES * DAYS * APPLIANCES * 1440


def paper_generator(run: Run, model: Model, name: str) -> dict[str, Work]:
    """One appliance's generator alone, on the same noise, under torch and under onnxruntime."""
    network, generator = run.load(name).networks[0], model.manifest.appliances[name].generators[0]
    zeros = torch.zeros(ROWS)
    inputs = (
        network.noise(zeros[:, None], np.random.default_rng(0)),
        zeros.long(),
        zeros + network.width,
        zeros,
    )
    session = Session(generator, model.graphs[generator.file])
    arrays = {key: value.numpy() for key, value in zip(INPUTS, inputs, strict=True)}
    return {
        "torch": (torch.inference_mode()(lambda: network(*inputs)), ROWS * network.width),
        "onnxruntime": (lambda: session.run(arrays), ROWS * network.width),
    }
