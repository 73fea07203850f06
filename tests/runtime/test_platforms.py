"""Sampling where users are: in slim containers, from caches of links, and in checkouts on Windows."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.writers import write

ROOT = Path(__file__).parents[2]

posix = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


def test_time_zones_come_with_the_package_on_every_system(model_path):
    assert "tzdata" in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    code = "import sys, cag_runtime; print(cag_runtime.Sampler.load(sys.argv[1]).sample().start)"
    said = subprocess.check_output(
        [sys.executable, "-c", code, model_path], env=os.environ | {"PYTHONTZPATH": ""}
    )
    assert said.strip() == b"2027-01-04 00:00:00+01:00"


@pytest.fixture
def cached(model_copy, tmp_path):
    """Every file is a link into a folder of blobs, as the Hugging Face cache and DVC keep them."""
    files = [model_copy, *model_copy.with_suffix("").iterdir()]
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(files):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    return model_copy


@posix
def test_a_model_of_links_loads_and_its_hashes_are_still_checked(cached, sampler, scenario, tmp_path):
    assert Sampler.load(cached).identity == scenario({"model": str(cached)}).identity == sampler.identity
    (tmp_path / "blobs" / "1").write_text("another file")
    with pytest.raises(CagError, match="sha256 differs"):
        Sampler.load(cached)


@posix
def test_no_output_replaces_what_a_link_leads_to(cached, tmp_path):
    linked = Sampler.load(cached)
    for blob in ("0", "1"):
        with pytest.raises(CagError, match="the input"):
            write(linked, linked.request(), tmp_path / "blobs" / blob, format="npz")


@posix
@pytest.mark.parametrize("linked", ["home.json", "home"])
def test_the_manifest_or_the_folder_alone_may_be_a_link(model_copy, sampler, tmp_path, linked):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / linked).symlink_to(tmp_path / linked)
    if linked == "home":
        shutil.copy(model_copy, tmp_path / "work")
    assert Sampler.load(tmp_path / "work" / "home.json").identity == sampler.identity


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_ends_do_not_change_a_models_identity(model_copy, sampler, encoding):
    model_copy.write_text(model_copy.read_text(), encoding, newline="\r\n")
    assert Sampler.load(model_copy).identity == sampler.identity


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_checkout_with_autocrlf_leaves_scripts_and_models_as_they_are(model_copy, tmp_path):
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    files = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for step in ("init", "add .", "checkout-index --all --prefix=checkout/"):
        subprocess.run(
            ["git", "-c", "core.autocrlf=true", *step.split()], cwd=tmp_path, env=environment, check=True
        )
    for file, content in files.items():
        assert (tmp_path / "checkout" / file.relative_to(tmp_path)).read_bytes() == content, file
