"""Where each file of a run lies. Rules pass wildcards in braces for the arguments."""

from dataclasses import dataclass

FIGURE_SUFFIXES = ("pdf", "png", "csv", "json", "caption.tex")
TABLE_SUFFIXES = ("csv", "md", "tex", "json")
"""The JSON file holds the text that a report shows."""
SHARED = "shared"
"""Stands for the seed in the name of a dataset that all seeds share."""


@dataclass(frozen=True)
class Layout:
    """A `variant` is `<experiment>/<method>`."""

    root: str

    def part(self, beyond: bool) -> "Layout":
        """The experiments beyond the papers have metrics and provenance of their own."""
        return Layout(f"{self.root}/beyond") if beyond else self

    def study(self, experiment: str) -> "Layout":
        """Where one experiment or suite has metrics, provenance and a report of its own."""
        return Layout(f"{self.root}/studies/{experiment}")

    def dataset(self, experiment: str, seed: int | str) -> str:
        return f"{self.root}/datasets/{experiment}/{seed}.npz"

    @property
    def features(self) -> str:
        """The cache of what backbones have made of images."""
        return f"{self.root}/features"

    def model(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/models/{variant}/{seed}/model.json"

    def weights(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/models/{variant}/{seed}/weights.safetensors"

    def predictions(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/predictions/{variant}/{seed}.npz"

    def attacked(self, variant: str, seed: int | str, attack: str) -> str:
        return f"{self.root}/attacks/{variant}/{seed}.{attack}.npz"

    def scores(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/scores/{variant}/{seed}.csv"

    def curves(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/scores/{variant}/{seed}.curves.json.gz"

    def attack_scores(self, variant: str, seed: int | str, attack: str) -> str:
        return f"{self.root}/scores/{variant}/{seed}.{attack}.csv"

    def sampler_moments(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/samplers/{variant}/{seed}.npz"

    def sampler_seconds(self, variant: str, seed: int | str) -> str:
        return f"{self.root}/samplers/{variant}/{seed}.seconds.json"

    def lambda_choice(self, experiment: str) -> str:
        return f"{self.root}/lambda/{experiment}.json"

    def figure(self, name: str) -> list[str]:
        return [f"{self.root}/figures/{name}.{suffix}" for suffix in FIGURE_SUFFIXES]

    def table(self, name: str) -> list[str]:
        return [f"{self.root}/tables/{name}.{suffix}" for suffix in TABLE_SUFFIXES]

    @property
    def metrics(self) -> str:
        return f"{self.root}/metrics.csv"

    @property
    def claims(self) -> str:
        return f"{self.root}/claims.csv"

    @property
    def paper_claims(self) -> str:
        """The papers' verdicts, where a config's own have taken `claims`."""
        return f"{self.root}/paper_claims.csv"

    @property
    def claim_metrics(self) -> str:
        """Those that the claims read, under every set-up."""
        return f"{self.root}/claim_metrics.csv"

    @property
    def sensitivity(self) -> str:
        return f"{self.root}/sensitivity.csv"

    @property
    def provenance(self) -> str:
        return f"{self.root}/provenance.json"

    @property
    def report(self) -> str:
        return f"{self.root}/report.html"

    def log(self, job: str) -> str:
        return f"{self.root}/logs/{job}.log"

    def outcome(self, job: str) -> str:
        """Its CPU time, memory and any error, as JSON. It is empty until the job has ended."""
        return self.log(job) + ".json"
