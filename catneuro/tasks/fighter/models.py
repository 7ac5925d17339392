"""A fighter's finished model in the forms other than its ONNX file."""

from catneuro.export.whole_model import WholeModel
from catneuro.network.network import Network
from catneuro.network.values import Weights
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.model import Model

_HOW = (
    "The input is an observation as `fightingice_bridge` encodes it: the slots of these"
    " groups, side by side. The output has a logit for each of the choices."
)


def whole_of(network: Network, weights: Weights) -> WholeModel:
    """A fighter's network has no encodings, so it is whole as it is."""
    description = {
        "how": _HOW,
        "groups": {each.name: each.width for each in network.inputs},
        "choices": [action.name for action in CHOICES],
    }
    return WholeModel(network, weights, description)


def whole_model(model: bytes, network: Network, weights: Weights) -> WholeModel:
    matchup = Model(model).matchup
    whole = whole_of(network, weights)
    names = {"character": matchup.character.name, "opponent": matchup.opponent_names}
    return whole._replace(description={**whole.description, **names})
