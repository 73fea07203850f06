"""The public functions spell out their keywords, and none is forgotten."""

from dataclasses import fields
from inspect import signature

import pytest

import cag_training
from cag_runtime import Sampler
from cag_training.keywords import ReadKeywords
from cag_training.reading import ReadOptions
from cag_training.recipes import Settings


@pytest.mark.parametrize(
    ("method", "lacking"), [(Sampler.sample, set()), (Sampler.stream, {"duration", "total", "sum"})]
)
def test_sampling_takes_every_keyword_of_a_request(method, lacking):
    own = signature(method).parameters
    assert {
        name for name, x in signature(Sampler.request).parameters.items() if own.get(name) != x
    } == lacking


@pytest.mark.parametrize("name", ["fit", "inspect"])
def test_training_takes_every_setting_with_its_default(name):
    own = signature(getattr(cag_training, name)).parameters
    assert {field.name: own[field.name].default for field in fields(Settings)} == vars(Settings())


def test_every_reading_option_is_a_typed_keyword():
    assert set(ReadKeywords.__annotations__) == {"appliance", *(field.name for field in fields(ReadOptions))}
