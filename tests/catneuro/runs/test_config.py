import pytest

from catneuro.runs.config import RunConfig, load_config
from catneuro.runs.errors import RunError
from catneuro.tasks.table.config import TableConfig

ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]\n"
    for level in range(12)
)


@pytest.fixture
def load(tmp_path):
    def load(text, model=RunConfig, **options):
        (tmp_path / "c.yaml").write_text(text)
        return load_config(model, str(tmp_path / "c.yaml"), options)

    return load


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIASES, "over 100,000 values"),
        ("search: &a {space: *a}", "nested over 20 deep"),
        ("seed: " + "[" * 5000 + "]" * 5000, "nested over 20 deep"),
        ("# " + "x" * 300_000, "larger than 256 KiB"),
        (
            "tracking:\n  run_name: 2024-13-45",
            "line 2, '2024-13-45' is not a valid date",
        ),
        ("seed: !!bool maybe", "not a valid bool"),
        ("seed: " + "9" * 5000, "not a valid int"),
        ("seed: 1\nseed: 2", "line 2, the key 'seed' is repeated"),
        ("[seed]: 1", "a key must be a name"),
        ("seed: !!python/name:os.getcwd", "not valid YAML"),
    ],
    ids=lambda value: value[:16],
)
def test_unsound_yaml_is_refused_briefly(load, text, cause):
    with pytest.raises(RunError, match=cause) as refusal:
        load(text)
    assert len(str(refusal.value)) < 600


def test_aliases_and_names_that_are_dates_are_read(load):
    config = load("seed: &n 7\nworkers: *n\ntracking: {run_name: 2024-01-13}")
    assert config.workers == 7
    assert config.tracking.run_name == "2024-01-13"


@pytest.mark.parametrize("role", ["ignore", "categorical", "numeric", "missing"])
def test_an_option_adds_to_the_configs_list(load, role):
    text = f"roles: {{targets: [old], {role}: [income, age]}}"
    options = {"roles.targets": ["y"], f"roles.{role}": ["city", "age"]}
    roles = load(text, TableConfig, **options).roles
    assert getattr(roles, role) == ("income", "age", "city")
    assert roles.targets == ("y",)
