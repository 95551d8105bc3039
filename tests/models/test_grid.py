import pytest

from crossbiome import InputError
from crossbiome.data.units import Units
from crossbiome.models.pipeline.grid import chosen_recipes, expand, named_grids, pipeline_text
from crossbiome.models.pipeline.recipe import Choice
from crossbiome.options.models import ModelOptions


def test_the_papers_grids_have_its_sizes():
    grids = named_grids(["phylum", "class", "order", "family", "genus", "species"])
    sizes = {name: len(chosen_recipes(ModelOptions(), grid)) for name, grid in grids.items()}
    assert sizes == {"midx": 1512, "midx-adenoma": 1512, "midx-screen": 5 * 15 + 3}


@pytest.mark.parametrize("text", ["abundance:0.005", "Abundance:0.5%", "abundance: cutoff=5e-3"])
def test_a_value_can_be_spelt_in_several_ways(text):
    assert Choice.parse("filter", text).parameters == {"cutoff": 0.005}


def test_options_override_a_preset_and_survive_a_pipeline_file(tmp_path):
    options = {"preset": "wgs-crc", "model": "mlp:hidden_layer_sizes=[8,4]", "tune": 3}
    (recipe,) = chosen_recipes(ModelOptions(**options, integrate="n-avg"))
    assert recipe.options["select"] == "wilcoxon:0.05"
    assert recipe.choices[-1].parameters == {"hidden_layer_sizes": [8, 4]}
    (tmp_path / "p.toml").write_text(pipeline_text(recipe))
    assert chosen_recipes(ModelOptions(pipeline=tmp_path / "p.toml")) == [recipe]


@pytest.mark.parametrize(
    ("grid", "fitted"),
    [
        ({"normalise": "log.std", "scale": "minmax", "model": "forest"}, "forest"),
        ({"normalise": "log.clr", "scale": "minmax", "model": "forest"}, "log.clr > forest"),
        ({"normalise": "std", "resample": "smote", "model": "forest"}, "std > smote > forest"),
        ({"model": "lasso", "scale": "minmax"}, "log.std > minmax > lasso"),
        ({"model": "lasso", "transform": "log"}, "log > std > lasso"),
        ({"model": "lasso", "normalise": "none"}, "lasso"),
    ],
)
def test_what_is_really_fitted(grid, fitted):
    assert str(expand(grid)[0].effective(Units.PERCENT, "binary")) == fitted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = forest", "no UTF-8 TOML"),
        ('modle = "knn"', "Did you mean 'model'"),
        ('tune = "yes"', "number of trials"),
    ],
)
def test_a_bad_pipeline_file_is_named(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=f"p.toml.*{message}"):
        chosen_recipes(ModelOptions(pipeline=tmp_path / "p.toml"))
