"""Homes built by a scenario from the tests' own model."""

import json
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cag_runtime import CagError, Sampler

STREET = """
noise_w = 5
appliances = [
    {model = "MODEL", appliance = "Fridge", name = "Cooler", count = 2, spread = 0.15},
    {model = "MODEL", appliance = "Desktop", share = 0.5},
    {model = "MODEL", appliance = "Monitor", share = 0.5},
    {model = "MODEL", appliance = "Washer", share = 0.8},
]
"""
CHOICE = '{appliance = "%s", share = 0.6, one_of = "a"}'


def owners(watts):
    return watts.any(axis=1)


def assert_same(profiles, others):
    assert list(profiles) == list(others)
    for name in profiles:
        assert_array_equal(profiles[name], others[name])
    assert_array_equal(profiles.mains, others.mains)


@pytest.fixture(scope="module")
def street_file(model_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("street") / "street.toml"
    path.write_text(STREET.replace("MODEL", model_path.as_posix()))
    return path


@pytest.fixture(scope="module")
def street(street_file):
    return Sampler.from_scenario(street_file)


def test_an_empty_entry_is_the_whole_model(scenario, sampler):
    whole = scenario({})
    assert whole.identity == sampler.identity
    assert_same(whole.sample(2, "1h", seed=0), sampler.sample(2, "1h", seed=0))


def test_a_count_adds_appliances_that_run_apart(scenario, sampler):
    profiles = scenario({"appliance": "fridge", "name": "Cooler", "count": 3}).sample(30, "3d", seed=0)
    assert list(profiles) == ["Cooler_1", "Cooler_2", "Cooler_3"]
    alone = sampler.sample(30, "3d", seed=0, appliances=["Fridge"])
    assert_array_equal(profiles["Cooler_1"], alone["Fridge"])
    correlations = np.corrcoef([watts.ravel() for watts in profiles.values()])
    assert np.abs(correlations - np.eye(3)).max() < 0.15


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_a_share_of_homes_own_it_unchanged(scenario, share, sampler):
    watts = scenario({"appliance": "Server", "share": share}).sample(1000, "5min", seed=0)["Server"]
    everywhere = sampler.sample(1000, "5min", seed=0, appliances=["Server"])["Server"]
    assert owners(watts).mean() == pytest.approx(share, abs=0.05)
    assert_array_equal(watts, everywhere * owners(watts)[:, None])


def test_each_appliance_is_owned_by_a_draw_of_its_own(scenario):
    homes = scenario({"appliance": "Server", "count": 2, "share": 0.5}, {"appliance": "Kettle", "share": 0.5})
    owned = [owners(watts) for watts in homes.sample(1000, "5min", seed=0).values()]
    assert np.abs(np.corrcoef(owned) - np.eye(3)).max() < 0.1


def test_a_home_owns_one_of_a_choice_and_followers_go_with_their_parent(scenario):
    choice = [
        {"appliance": name, "share": x, "one_of": "pc"} for name, x in (("Server", 0.5), ("Desktop", 0.3))
    ]
    homes = scenario(*choice, {"appliance": "Monitor"}).homes(2000, seed=0)
    assert not (homes["Server"] & homes["Desktop"]).any()
    assert [homes["Server"].mean(), homes["Desktop"].mean()] == pytest.approx([0.5, 0.3], abs=0.03)
    assert_array_equal(homes["Monitor"], homes["Desktop"])


def test_a_spread_scales_each_home_by_one_factor_and_keeps_the_mean(scenario, sampler):
    watts = scenario({"appliance": "Server", "spread": 0.3}).sample(2000, "5min", seed=0)["Server"]
    factors = watts / sampler.sample(2000, "5min", seed=0, appliances=["Server"])["Server"]
    assert factors.std(axis=1).max() < 1e-5
    assert factors.mean() == pytest.approx(1, abs=0.02)
    assert factors.std() == pytest.approx(0.3, abs=0.02)


def test_events_have_the_owners_and_the_energy_of_the_profiles(scenario):
    homes = scenario({"appliance": "Server", "share": 0.5, "spread": 0.3})
    request = homes.request(20, "1h", seed=0)
    watts, uses = homes.generate(request)["Server"], homes.events(request)["Server"]
    assert set(uses.profile) == set(np.flatnonzero(owners(watts)))
    assert_allclose(np.bincount(uses.profile, uses.energy_wh, 20), watts.mean(axis=1), rtol=1e-4)


def test_monitors_follow_their_own_desktops(scenario):
    homes = scenario({"appliance": "Desktop", "count": 2}, {"appliance": "Monitor", "count": 3})
    profiles = homes.sample(30, "2d", seed=0, period="5min")
    correlations = np.corrcoef([watts.ravel() for watts in profiles.values()])[2:, :2]
    assert correlations.argmax(axis=1).tolist() == [0, 1, 0]
    assert correlations.max(axis=1).min() > 0.6


def test_monitors_go_to_the_homes_with_desktops(scenario):
    homes = scenario({"appliance": "Monitor", "share": 0.3}, {"appliance": "Desktop", "share": 0.5})
    profiles = homes.sample(40, "1w", seed=0, period="1h")
    monitor, desktop = owners(profiles["Monitor"]), owners(profiles["Desktop"])
    assert 0 < monitor.sum() < desktop.sum() and desktop[monitor].all()


def test_noise_is_white_and_on_the_mains_alone(scenario):
    quiet, noisy = (scenario({"appliance": "Server"}, noise_w=w).sample(20, "2d", seed=0) for w in (0, 2))
    assert_array_equal(quiet.mains, quiet.total)
    assert_array_equal(noisy.total, quiet.total)
    noise = noisy.mains - noisy.total
    assert noise.mean() == pytest.approx(0, abs=0.1)
    assert noise.std() == pytest.approx(2, rel=0.05)
    assert abs(np.corrcoef(noise[:, 1:].ravel(), noise[:, :-1].ravel())[0, 1]) < 0.05
    assert abs(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]) < 0.05


def test_noise_never_makes_the_mains_negative(scenario):
    assert scenario({"appliance": "Server"}, noise_w=500).sample(5, "1d", seed=0).mains.min() == 0


def test_models_mix_and_a_manifest_is_found_from_the_scenarios_folder(model_copy, tmp_path, sampler):
    path = tmp_path / "scenarios" / "home.toml"
    path.parent.mkdir()
    path.write_text('appliances = [{appliance = "Router"}, {model = "../home.json", appliance = "Fridge"}]')
    profiles = Sampler.from_scenario(path).sample(3, "1h", seed=0)
    assert_array_equal(profiles["Fridge"], sampler.sample(3, "1h", seed=0, tz="UTC")["Fridge"])
    bundled = Sampler.load().sample(3, "1h", seed=0, period="5min", tz="UTC")
    assert_array_equal(profiles["Router"], bundled["Router"])


def test_toml_json_and_a_dictionary_agree(street, street_file, tmp_path):
    plain = tomllib.loads(street_file.read_text())
    (tmp_path / "street.JSON").write_text(json.dumps(plain, indent=1), "utf-8-sig", newline="\r\n")
    for source in (plain, tmp_path / "street.JSON"):
        sampler = Sampler.from_scenario(source)
        assert sampler.identity == street.identity
        assert_same(sampler.sample(5, "1h", seed=0), street.sample(5, "1h", seed=0))


def test_a_home_does_not_depend_on_what_else_is_asked_for(street):
    whole = street.sample(12, "1d", seed=0)
    part = street.sample(4, "13h", seed=0, first=5, jobs=2)
    assert_array_equal(part.mains, whole.mains[5:9, : part.request.steps])
    for name in street.appliances:
        assert_array_equal(street.sample(12, "1d", seed=0, appliances=[name])[name], whole[name])
    assert not np.array_equal(street.sample(12, "1d", seed=1).mains, whole.mains)


def test_an_appliance_does_not_depend_on_the_other_entries(scenario, street):
    alone = scenario({"appliance": "Monitor", "share": 0.5}).sample(12, "1d", seed=0)
    assert alone["Monitor"].any()
    assert_array_equal(alone["Monitor"], street.sample(12, "1d", seed=0)["Monitor"])


def test_a_stream_resumes_with_its_noise_and_only_in_its_own_scenario(street, street_file):
    stream = street.stream(3, seed=0)
    first = stream.take(100).mains
    rest = street.resume(stream.state()).take(260).mains
    assert_array_equal(np.hstack([first, rest]), street.sample(3, "30h", seed=0).mains)
    louder = Sampler.from_scenario(tomllib.loads(street_file.read_text()) | {"noise_w": 6})
    with pytest.raises(CagError):
        louder.resume(stream.state())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "lists no appliances"),
        ("appliances = []", "lists no appliances"),
        ("appliances:\n  - Kettle", "not valid TOML.*line 1"),
        pytest.param("appliances = " + "[" * 5000 + "]" * 5000, "not valid TOML", id="nested"),
        ("[appliances]", "appliances must be a list"),
        ('appliances = ["Kettle"]', r"appliances\[0\] must be a table"),
        ("appliances = [{}, {shares = 1}]", r"appliances\[1\] has an unknown key 'shares'; it takes .*share"),
        ("appliances = [{share = 60}]", "share must be from 0 to 1"),
        ('appliances = [{share = "60%"}]', "share must be a number"),
        ("appliances = [{spread = nan}]", "spread must be a number"),
        ("appliances = [{spread = -0.1}]", "spread must be from 0 to 1"),
        ("appliances = [{count = 0}]", "count must be from 1"),
        ("appliances = [{count = 1.5}]", "count must be a whole number"),
        ("noise_w = -1\nappliances = [{}]", "noise_w may not be negative"),
        ('appliances = [{name = "Tea"}]', "a name needs an appliance"),
        ('appliances = [{appliance = "Kettle", name = "_seed"}]', "begin with _"),
        ('appliances = [{appliance = "Toaster"}]', "unknown appliance 'Toaster'; choose from .*Kettle"),
        ('appliances = [{}, {appliance = "Kettle"}]', "two appliances are called 'Kettle'"),
        ('appliances = [{appliance = "Kettle", one_of = "a"}]', "one_of needs an appliance and a share"),
        (f"appliances = [{CHOICE % 'Kettle'}, {CHOICE % 'Stove'}]", "one_of 'a' add up to over 1"),
        ('house = "uvic"\nlibrary = "uvic"', "uvic is no model of whole houses"),
        ('library = "london"', "london has no appliances; give it as `house`"),
        ('appliances = [{model = "gone.json"}]', "gone.json is missing"),
    ],
)
def test_a_bad_scenario_names_the_file_and_the_fault(text, said, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(CagError, match=f"^.*bad.toml: .*{said}.*$"):
        Sampler.from_scenario(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot read bad.json"),
        (b'{"appliances": [{},]}', "bad.json: it is not valid JSON"),
        ("{}".encode("utf-16"), "bad.json: it is not valid JSON in UTF-8"),
    ],
)
def test_the_command_refuses_a_bad_file_in_one_line(content, said, tmp_path):
    if content:
        (tmp_path / "bad.json").write_bytes(content)
    command = [sys.executable, "-c", "from cag_runtime.cli import main; main()", "--scenario", "bad.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {said}") and done.stderr.count("\n") == 1
    assert not list(tmp_path.glob("*.npz"))
