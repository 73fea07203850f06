"""The scripts in examples/, and the docs' Python code and links."""

import re
import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("*.md", "docs/**/*.md", "artifacts/*.md")
    for path in sorted(ROOT.glob(pattern))
}

needs_pandapower = pytest.mark.skipif(
    not find_spec("mosaik_components"), reason="needs mosaik-pandapower-2, which holds pandas at 2.3"
)


@needs_pandapower
def test_both_feeders_find_the_same_voltage(tmp_path):
    findings = set()
    for name in ("mosaik", "pandapower"):
        script, plot = ROOT / "examples" / f"{name}_feeder.py", tmp_path / f"{name}.png"
        said = subprocess.check_output([sys.executable, script, "--hours", "0.5", "--plot", plot], text=True)
        findings.add(float(re.search(r"lowest voltage ([\d.]+)", said)[1]))
        assert plot.read_bytes().startswith(b"\x89PNG")
    assert len(findings) == 1 and 0.9 < findings.pop() < 1


@needs_pandapower
def test_control_keeps_the_feeder_under_its_limit(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = tmp_path / "examples" / "demand_response.py"
    said = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    free_kw, controlled_kw = map(int, re.findall(r"peak of (\d+)", said))
    assert controlled_kw <= int(re.search(r"LIMIT_KW.* = (\d+)", script.read_text())[1]) < free_kw


@needs_pandapower
def test_the_feeder_of_2035_exports_in_the_sun_and_loses_some_charging_to_a_tariff(tmp_path):
    options = ["--duration", "1d", "--seeds", "2", "--plot", tmp_path / "x.png"]
    said = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "feeder_2035.py", *options], text=True
    )
    found = re.findall(r"peak of (\d+).*up to (\d+) kW.\n.*: ([\d.]+) to ([\d.]+).* (\d+)%", said)
    peak_kw, reverse_kw, lowest, highest, unmet = np.array(found, float).T
    assert peak_kw[0] > peak_kw[2] and reverse_kw[0] == 0 < reverse_kw[2]
    assert lowest[0] < lowest[2] < 1 < highest[2] and unmet[0] == 0 < unmet[1]


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page}-{number}", marks=[needs_pandapower] * ("pandapower" in code))
        for page, text in PAGES.items()
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL), start=1)
    ],
)
def test_the_code_in_the_docs_runs(code, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    script = ModuleType("script")  # Importable, as mosaik needs a simulator's module to be.
    monkeypatch.setitem(sys.modules, "script", script)
    exec(code, vars(script))


def test_the_data_loader_gives_new_labelled_homes_from_every_worker(monkeypatch):
    homes = runpy.run_path(str(ROOT / "examples" / "dataloader.py"))["Homes"](seed=0, batch=4)
    data = pytest.importorskip("torch.utils.data")
    alone = list(islice(data.DataLoader(homes, batch_size=None), 4))
    assert all(x.shape == (4, 1440) and y.shape == (4, 4, 1440) and (x >= y.sum(1)).all() for x, y in alone)
    assert len({float(day.sum()) for mains, _ in alone for day in mains}) == 16
    monkeypatch.setattr(data, "get_worker_info", lambda: SimpleNamespace(id=1, num_workers=2))
    assert all(a[0].equal(b[0]) for a, b in zip(alone[1::2], homes, strict=False))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{file}#{anchor}"
