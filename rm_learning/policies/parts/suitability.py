"""Whether a world is better learnt part by part, or as a table of whole observations."""

from rm_learning.machine import Observation
from rm_learning.policies.parts.experience import FactLog
from rm_learning.policies.parts.facts import parts_of
from rm_learning.policies.parts.model import Model

FEWEST_PARTS, MOST_PARTS, LEAST_SIZE = 3, 64, 32
MOST_FACTS, MOST_RULES, MOST_ACTIONS = 500, 600, 256


def has_many_parts(observation: Observation, actions: int) -> bool:
    """Whether the parts, times the actions, are too many for a table to be the first choice."""
    parts = len(parts_of(observation))
    within = FEWEST_PARTS <= parts <= MOST_PARTS and actions <= MOST_ACTIONS
    return within and parts * actions >= LEAST_SIZE


def parts_help(experience: FactLog, model: Model) -> bool:
    """They do not if effects hardly repeat, or observations differ in length.

    Nor do they once a table could be full, if success is rare or rewards come in many sizes.
    """
    rules = len(model.rules)
    if len({facts.bit_count() for facts in experience.seen.values()}) > 1:
        return False
    if len(experience.facts.listed) > MOST_FACTS or rules > min(MOST_RULES, experience.steps / 2):
        return False
    if experience.steps < len(experience.seen) * len(experience.by_action):
        return True
    steps = [move.step for episode in experience.episodes for move in episode.moves]
    succeeds = any(map(experience.won, steps[len(steps) * 3 // 4 :]))
    return succeeds and len({step.reward for step in steps}) <= 2
