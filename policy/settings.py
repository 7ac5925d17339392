"""How a policy table is learned."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_TABLE_ROWS = 20_000_000

SelectionName = Literal["policy", "epsilon-greedy", "standard", "tactic"]
Widths = tuple[Annotated[int, Field(ge=1, le=1024)], ...]


class LearnSettings(BaseModel):
    """The settings under `learn` in a fighter's config.

    Each field's description says what it does. Unknown names are refused.

    Example:
        >>> LearnSettings(selection="tactic", teacher=(64, 64)).tried_actions
        6
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    rows: int = Field(
        6_000_000,
        ge=1,
        description="States that get rollouts, in a job that has no budget.",
    )
    table_rows: int = Field(
        600_000, ge=2_000, le=MAX_TABLE_ROWS, description="Rows of the finished table."
    )
    observation: Literal["standard", "thesis"] = Field(
        "standard", description="The inputs and their semantic units."
    )
    teacher: Widths = Field(
        (256, 128), description="Hidden layers of the policy network."
    )
    value: Widths = Field(
        (160, 64),
        description="Hidden layers of the value network; [] for no such network.",
    )
    opponents: tuple[str, ...] = Field(
        (),
        description=(
            "Further sparring partners: module:function, model files or built-in names."
        ),
    )
    selection: SelectionName = Field(
        "policy", description="How a state's tried actions are chosen."
    )
    exploration: float = Field(
        0.05, ge=0, le=1, description="Chance of a random action under epsilon-greedy."
    )
    anticipation: Literal["counted", "learned"] = Field(
        "learned",
        description=(
            "What an automaton expects of a rollout: as published, or what that state"
            " has scored."
        ),
    )
    adaptive_thresholds: bool = Field(
        False, description="Let Tactic-Based Learning move its own thresholds."
    )
    tried_actions: int = Field(
        6, ge=2, le=27, description="Actions that get a rollout in each state."
    )
    rollout_frames: int = Field(22, ge=15, le=600, description="Length of a rollout.")
    rollout_actions: int | None = Field(
        None, ge=1, description="Most actions of our own in a rollout."
    )
    temperatures_hp: tuple[
        Annotated[float, Field(gt=0, le=8)], Annotated[float, Field(gt=0, le=8)]
    ] = Field(
        (1.0, 0.35),
        description=(
            "First and last difference in worth that makes an action e times as likely."
        ),
    )
    episodes: int = Field(
        96,
        ge=2,
        le=1024,
        description="Rounds that are played at a time against each opponent.",
    )
    row_share: float = Field(
        0.5,
        ge=0.05,
        le=1,
        description="Share of an episode's decisions that get rollouts.",
    )
    policy_epochs: int = Field(
        5, ge=1, description="Passes of the policy network over each batch of rollouts."
    )
    value_epochs: int = Field(
        2, ge=1, description="Passes of the value network over each batch of episodes."
    )
    learning_rate: float = Field(
        0.003, gt=0, description="Of the policy network, before it falls."
    )
