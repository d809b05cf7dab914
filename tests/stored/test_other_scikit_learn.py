"""Estimators that release b2247fc saved under older versions of scikit-learn.

Each was fitted to y = 2 + 3x. Never write the folder other_scikit_learn/ anew.
"""

from pathlib import Path

import pytest
import sklearn
from click.testing import CliRunner

from uqflow import load
from uqflow.cli import main
from uqflow.core.errors import UqflowError

STORED = Path(__file__).parent / "other_scikit_learn"
pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif(
        not sklearn.__version__.startswith("1.9."), reason="what fails is known for 1.9 alone"
    ),
]


@pytest.mark.parametrize("name", ["1.6.0_linear", "1.6.0_imputer", "1.8.0_glm"])
def test_one_that_fails_here_says_which_version_to_install(name, tmp_path):
    advice = f"pip install scikit-learn=={name.partition('_')[0]}"
    with pytest.raises(UqflowError, match=advice):
        load(STORED / name).predict([[0.5]])
    (tmp_path / "new.csv").write_text("0.5\n0.6\n0.7\n")
    result = CliRunner().invoke(main, ["predict", str(STORED / name), str(tmp_path / "new.csv")])
    assert result.exit_code and advice in result.stderr
    assert "spelling" not in result.stderr


def test_one_that_works_here_predicts_and_keeps_its_version_when_saved_again(tmp_path):
    load(STORED / "1.8.0_ridge").save(tmp_path / "again")
    with pytest.warns(UserWarning, match="pip install scikit-learn==1.8.0"):
        model = load(tmp_path / "again")
    assert model.predict([[0.5]]) == pytest.approx(3.5, abs=0.01)
