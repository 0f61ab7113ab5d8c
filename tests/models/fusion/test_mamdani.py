from functools import reduce
from itertools import product
from operator import and_

import numpy as np
import pytest
import skfuzzy
from skfuzzy import control

from stream_ids.errors import ModelError
from stream_ids.models.fusion import mamdani
from stream_ids.models.fusion.mamdani import Membership

RAMPS = [Membership(), Membership(0.6, 0.9), Membership(0.1, 0.3), Membership(-0.1, 1.1)]


def reference(memberships):
    """The same system in scikit-fuzzy, with all 2^N rules written out."""
    risk = control.Consequent(np.linspace(-0.5, 1.5, 201), "risk", defuzzify_method="centroid")
    risk["no"] = skfuzzy.trimf(risk.universe, [-0.5, 0, 0.5])
    risk["yes"] = skfuzzy.trimf(risk.universe, [0.5, 1, 1.5])
    experts = []
    for number, ramp in enumerate(memberships):
        expert = control.Antecedent(np.linspace(0, 1, 101), str(number))
        expert["no"] = skfuzzy.trapmf(expert.universe, [-9, -9, ramp.low, ramp.high])
        expert["yes"] = skfuzzy.trapmf(expert.universe, [ramp.low, ramp.high, 9, 9])
        experts.append(expert)
    rules = [
        control.Rule(
            reduce(and_, (expert[word] for expert, word in zip(experts, words, strict=True))),
            risk["yes" if "yes" in words else "no"],
        )
        for words in product(("no", "yes"), repeat=len(experts))
    ]
    simulation = control.ControlSystemSimulation(control.ControlSystem(rules))

    def infer(beliefs):
        simulation.inputs({str(number): float(belief) for number, belief in enumerate(beliefs)})
        simulation.compute()
        return simulation.output["risk"]

    return infer


def yes(beliefs):
    return np.array([ramp.yes(row) for ramp, row in zip(RAMPS, beliefs, strict=False)])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("experts", [1, 2, 3, 4])
def test_the_risk_is_that_of_scikit_fuzzy(experts):
    beliefs = np.random.default_rng(experts).random((experts, 40), np.float32) ** 2
    expected = list(map(reference(RAMPS[:experts]), beliefs.T))
    assert np.ptp(expected) > 0.5
    np.testing.assert_allclose(mamdani.risk(yes(beliefs)), expected, atol=1e-4)


def test_crisp_votes_give_the_papers_eight_rules():
    votes = np.array(list(product((0, 1), repeat=3)), np.float32).T
    assert mamdani.risk(votes).tolist() == [0, 1, 1, 1, 1, 1, 1, 1]


def test_an_abstention_is_the_same_as_one_expert_fewer():
    two = yes(np.random.default_rng(0).random((2, 200), np.float32))
    np.testing.assert_array_equal(mamdani.risk(np.vstack([two, 0 * two[0]])), mamdani.risk(two))


@pytest.mark.parametrize("ends", [(0.5, 0.5), (0.9, 0.1), (np.nan, 1), (0, np.inf)])
def test_a_membership_must_rise(ends):
    with pytest.raises(ModelError, match="must rise"):
        Membership(*ends)
