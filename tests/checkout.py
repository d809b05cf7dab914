"""A private copy of the project, in which tests run real Snakemake and may edit the code."""

import copy
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from snakemake.utils import update_config

from uqflow.data.image_sets.sources import NOTMNIST_FILE, SOURCES
from uqflow.papers.exhibits import PAPERS
from uqflow.pipeline.plan import Plan

ROOT = Path(__file__).parents[1]
PARTS = ("Snakefile", "config", "envs", "profiles", "src", "workflow")


def default_config():
    return yaml.safe_load((ROOT / "config/config.yaml").read_text())


def papers_plan(config, thorough=None):
    """As the workflow plans it."""
    published = replace(
        PAPERS,
        config=default_config(),
        thorough=thorough,
        claims=yaml.safe_load((ROOT / "config/claims.yaml").read_text()),
    )
    return Plan(config, published=published)


def merged(*configs):
    result = {}
    for config in configs:
        update_config(result, copy.deepcopy(config))
    return result


def only(**experiments):
    """A config that switches off every experiment and method that it does not name."""
    everything_off = {
        name: {
            "enabled": name in experiments,
            "ood_baselines": False,
            "methods": {
                method: {"enabled": method in experiments.get(name, {}).get("methods", {})}
                for method in experiment["methods"]
            },
        }
        for name, experiment in default_config()["experiments"].items()
    }
    return {"run": "tiny", "seeds": 1, "experiments": merged(everything_off, experiments)}


def letters_archive(images, empty_files=0):
    """A file shaped like notMNIST's, and the sum of its pixels."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for index, image in enumerate([*images, *[None] * empty_files]):
            png = io.BytesIO()
            if image is not None:
                Image.fromarray(image).save(png, "png")
            member = tarfile.TarInfo(f"notMNIST_small/A/{index:04}.png")
            member.size = png.tell()
            tar.addfile(member, io.BytesIO(png.getvalue()))
    return archive.getvalue(), hashlib.sha256(images.tobytes()).hexdigest()


def on_path(folder, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


class Checkout:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results/tiny"
        self.environment = {k: v for k, v in os.environ.items() if k != "UQFLOW_DATA_DIR"}

    @classmethod
    def create(cls, folder, config):
        folder.mkdir(exist_ok=True)
        for part in PARTS:
            if (ROOT / part).is_dir() and not (ROOT / part).is_symlink():
                shutil.copytree(ROOT / part, folder / part)
            else:
                shutil.copy2(ROOT / part, folder / part, follow_symlinks=False)
        checkout = cls(folder)
        (folder / "tiny.yaml").write_text(yaml.safe_dump(config))
        return checkout

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True)
        return type(self)(folder)

    def configure(self, changes):
        path = self.folder / "tiny.yaml"
        path.write_text(yaml.safe_dump(merged(yaml.safe_load(path.read_text()), changes)))

    def edit(self, module, old, new):
        path = self.folder / "src/uqflow" / module
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def change_code(self, module):
        with (self.folder / "src/uqflow" / module).open("a") as file:
            file.write("\nEDITED = True\n")

    def write_letters(self, seed):
        """Put random images where notMNIST is looked for. Returns the sum of their pixels."""
        images = np.random.default_rng(seed).integers(256, size=(20, 28, 28), dtype=np.uint8)
        archive, pixel_sum = letters_archive(images)
        path = self.folder / "resources/notmnist" / NOTMNIST_FILE
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(archive)
        return pixel_sum

    def adopt_letters(self):
        real_sum = SOURCES["notmnist"].content_sums[NOTMNIST_FILE]
        self.edit("data/image_sets/sources.py", real_sum, self.write_letters(seed=0))

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "snakemake", *arguments, "--configfile", "tiny.yaml"]
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
        )

    def run(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def pending(self, *arguments):
        """The jobs that Snakemake would run, named like their logs: `train/cdn_mnist/cdn/0`."""
        output = self.run("--dry-run", *arguments)
        return set(re.findall(r"^ +log: results/tiny/logs/(\S+)\.log$", output, re.MULTILINE))

    def jobs(self):
        """The jobs that have run."""
        logs = self.results / "logs"
        return {str(path.relative_to(logs).with_suffix("")) for path in logs.rglob("*.log")}

    def products(self):
        """The sum of each file that must not depend on how or when it was built."""
        folders = ("datasets", "models", "predictions", "attacks", "scores", "figures", "tables")
        paths = [path for folder in folders for path in (self.results / folder).rglob("[!.]*")]
        return {
            str(path.relative_to(self.results)): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in [*paths, self.results / "metrics.csv"]
            if path.is_file()
        }
