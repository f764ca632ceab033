import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff

CONTROLS = [ff.QLearning, ff.Sarsa]


class Walk(gym.Env):
    """Five states between two ends. The right end pays 1."""

    observation_space, action_space = gym.spaces.Discrete(7), gym.spaces.Discrete(2)

    def __init__(self, is_listed):
        if is_listed:
            self.P = {state: {action: [self.outcome(state, action)] for action in (0, 1)} for state in range(7)}

    def outcome(self, state, action):
        after = min(max(state + 2 * action - 1, 0), 6)
        return 1.0, after, float(after == 6), after in (0, 6)

    def reset(self, *, seed=None, options=None):
        self.state = 3
        return 3, {}

    def step(self, action):
        _, self.state, reward, ends = self.outcome(self.state, action)
        return self.state, reward, ends, False, {}


class Treadmill(gym.Env):
    """One state that pays 1 for ever."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1)

    def __init__(self, is_listed):
        if is_listed:
            self.P = {0: {0: [(1.0, 0, 1.0, False)]}}

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


@pytest.mark.parametrize("seed", range(3))
def test_q_learning_walks_the_edge_and_sarsa_earns_more(seed):
    bold, careful = (kind(random_state=seed).fit("CliffWalking-v1", episodes=1000) for kind in CONTROLS)
    assert bold.evaluate("CliffWalking-v1", 2).value == -13
    assert careful.learning_curve_.mean() > bold.learning_curve_.mean()


@pytest.mark.parametrize("kind", CONTROLS)
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4"])
def test_the_learnt_policy_is_worth_nearly_the_best(kind, name):
    env = gym.make(name)
    oracle, starts = ff.ValueIteration().fit(env), env.unwrapped.initial_state_distrib
    agent = kind(random_state=0).fit(env)
    assert agent.in_kernel_ and starts @ oracle.values_of(agent) >= 0.98 * starts @ oracle.values_


@pytest.mark.parametrize("seed", range(5))
def test_value_iteration_equals_the_best_of_all_policies(seed):
    random = np.random.default_rng(seed)
    chances, rewards = random.dirichlet(np.ones(3), (3, 2)), random.normal(size=(3, 2))
    listed = [[[(chances[s, a, t], t, rewards[s, a], False) for t in range(3)] for a in range(2)] for s in range(3)]
    exact = [
        np.linalg.solve(np.eye(3) - 0.9 * chances[range(3), policy], rewards[range(3), policy])
        for policy in np.ndindex(2, 2, 2)
    ]
    oracle = ff.ValueIteration(discount=0.9).fit(listed)
    assert_allclose(oracle.values_, np.max(exact, axis=0))
    assert_allclose(oracle.values_of([0, 1, 1]), exact[3])


@pytest.mark.parametrize("trace_decay", [0, 0.5, 0.9])
@pytest.mark.parametrize("is_listed", [False, True])
def test_td_finds_the_values_of_a_random_walk(is_listed, trace_decay):
    model = ff.TDPrediction(discount=1, trace_decay=trace_decay, random_state=0).fit(Walk(is_listed))
    assert model.in_kernel_ == is_listed
    assert_allclose(model.values_[1:6], np.arange(1, 6) / 6, atol=0.02)


@pytest.mark.parametrize("policy", [[1] * 7, lambda state: 1, dict.fromkeys(range(7), 1), np.tile([0, 1], (7, 1))])
def test_a_policy_may_come_in_any_form(policy):
    model = ff.TDPrediction(policy, discount=0.5, final_learning_rate=0.1).fit(Walk(True), 300)
    assert_allclose(model.predict([3, 4, 5]), [0.25, 0.5, 1], atol=1e-6)


def test_a_trace_carries_the_reward_back_within_one_episode():
    model = ff.TDPrediction([1] * 7, discount=0.9, trace_decay=0.8, learning_rate=0.5).fit(Walk(False), 1)
    assert_allclose(model.values_[3:6], 0.5 * 0.72 ** np.array([2, 1, 0]))


@pytest.mark.parametrize("kind", [*CONTROLS, ff.TDPrediction])
@pytest.mark.parametrize("is_listed", [False, True])
def test_truncation_is_not_termination(kind, is_listed):
    model = kind(discount=0.9, random_state=0).fit(gym.wrappers.TimeLimit(Treadmill(is_listed), 3), 5000)
    assert model.in_kernel_ == is_listed and set(model.episode_lengths_) == {3}
    assert model.values_[0] == pytest.approx(10, abs=0.01)


def test_a_wrapper_or_an_option_that_changes_the_steps_is_obeyed():
    doubled = gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), lambda reward: 2 * reward)
    agent = ff.QLearning(discount=1, random_state=0).fit(doubled, 1000)
    assert not agent.in_kernel_ and agent.values_[36] == pytest.approx(-26, abs=0.5)
    assert not ff.QLearning().fit(gym.make("Taxi-v4", fickle_passenger=True), 2).in_kernel_
    assert ff.QLearning().fit(gym.make("Taxi-v4", is_rainy=True), 2).in_kernel_
    with pytest.warns(ff.FivefoldWarning, match="TransformReward"):
        ff.ValueIteration().fit(doubled)


def test_transitions_that_lie_are_not_trusted():
    env = Walk(True)
    env.P[5][1] = [(1.0, 6, 100.0, True)]
    agent = ff.QLearning(random_state=0).fit(env, 200)
    assert not agent.in_kernel_ and agent.values_.max() <= 1


def test_tile_coding_climbs_the_mountain():
    agent = ff.Sarsa(random_state=0).fit("MountainCar-v0", 500)
    assert agent.evaluate("MountainCar-v0").value > -130


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CartPole-v1", "Blackjack-v1"])
def test_a_seed_repeats_and_an_agent_survives_saving(name, tmp_path):
    agent, again = (ff.Sarsa(random_state=3).fit(name, 30) for _ in range(2))
    ff.save(agent, tmp_path / "agent.ffm")
    states = [gym.make(name).reset(seed=seed)[0] for seed in range(5)]
    for other in (again, ff.load(tmp_path / "agent.ffm"), pickle.loads(pickle.dumps(agent))):
        assert_array_equal(other.action_values(states), agent.action_values(states))
        assert_array_equal(other.learning_curve_, agent.learning_curve_)
    assert agent.predict(states).tolist() == [agent.predict(state) for state in states]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ff.Sarsa().fit("Nowhere-v0"), "cannot make the environment 'Nowhere-v0'"),
        (lambda: ff.Sarsa().fit("Pendulum-v1"), "need discrete"),
        (lambda: ff.Sarsa().fit(np.eye(3)), "expected a Gymnasium environment"),
        (lambda: ff.Sarsa().fit("Taxi-v4", 0), "episodes"),
        (lambda: ff.Sarsa().fit("Taxi-v4", 1).predict(500), "not a state"),
        (lambda: ff.ValueIteration().fit("CartPole-v1"), "lists none"),
        (lambda: ff.TDPrediction([9] * 16).fit("FrozenLake-v1"), "policy must give"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ff.InputError, match=words):
        call()


def seen_as(space, observe):
    return gym.wrappers.TransformObservation(gym.wrappers.TimeLimit(Walk(False), 50), observe, space)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_whole_numbers_without_bounds_are_told_apart(dtype):
    env = seen_as(gym.spaces.Box(0, np.inf, (1,), dtype), lambda state: np.array([state], dtype))
    low, high = ff.TDPrediction(discount=1, random_state=0).fit(env, 500).predict([[1], [5]])
    assert low < 0.3 < 0.7 < high


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (gym.spaces.Discrete(4), int),
        (gym.spaces.Box(0, 6, (1,)), lambda _: np.array([np.nan])),
        (gym.spaces.Box(0, 6, (2,)), int),
        (gym.spaces.Box(0, 6, (2,)), lambda _: np.zeros(3)),
    ],
)
def test_a_state_outside_the_space_is_refused(space, observe):
    with pytest.raises(ff.InputError, match="not in its observation_space"):
        ff.QLearning(random_state=0).fit(seen_as(space, observe), 50)


def test_a_policy_names_states_as_the_space_does_and_the_ends_may_lie_outside_it():
    agent = ff.TDPrediction(dict.fromkeys(range(1, 6), 1), discount=1, random_state=0)
    assert_allclose(agent.fit(seen_as(gym.spaces.Discrete(5, start=1), int), 1000).predict([3, 5]), 1, atol=0.01)


def test_an_agent_is_not_tested_unawares_in_another_world():
    agent = ff.ValueIteration().fit(gym.make("FrozenLake-v1", map_name="8x8"))
    with pytest.raises(ff.InputError, match="actions are Discrete"):
        agent.evaluate(Walk(False))
    with pytest.warns(ff.FivefoldWarning, match="64 states"):
        agent.evaluate("FrozenLake-v1", 2)


@pytest.mark.parametrize("options", [{"is_slippery": False}, {}, {"map_name": "8x8"}])
def test_without_a_discount_the_policy_earns_the_values(options):
    solved = ff.ValueIteration(discount=1).fit(gym.make("FrozenLake-v1", **options))
    assert solved.values_[0] > 0.8
    assert_allclose(solved.values_of(solved), solved.values_, atol=1e-6)


def test_no_listed_action_is_passed_over():
    with pytest.raises(ff.InputError, match="more actions"):
        ff.ValueIteration().fit([[[(1, 1, 0, False)]], [[(1, 1, 0, True)], [(1, 1, 9, True)]]])


def in_the_old_style(**changes):
    env = gym.make("CartPole-v1").unwrapped
    parts = {name: getattr(env, name) for name in ("reset", "step", "observation_space", "action_space")}
    return SimpleNamespace(**parts | changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"reset": lambda: np.zeros(4)}, "reset must take a seed"),
        ({"reset": lambda seed=None: np.zeros(4)}, r"reset must return \(state, info\)"),
        ({"step": lambda action: (np.zeros(4), 1.0, True, {})}, "step must return"),
        ({"action_space": SimpleNamespace(n=2, shape=())}, "those of gymnasium.spaces"),
    ],
)
def test_an_environment_of_the_old_gym_is_named(changes, words):
    agent = ff.QLearning(random_state=0).fit(in_the_old_style(), 1)
    for call in (agent.evaluate, ff.Sarsa().fit, ff.TDPrediction().fit):
        with pytest.raises(ff.InputError, match=words):
            call(in_the_old_style(**changes), 2)


@pytest.mark.filterwarnings("error")
def test_an_outdated_name_gives_the_error_alone():
    with pytest.raises(ff.InputError, match="FrozenLake-v1"):
        ff.QLearning().fit("FrozenLake-v0")


def test_the_seed_of_an_evaluation_is_checked():
    with pytest.raises(ff.InputError, match="random_state must be"):
        ff.ValueIteration().fit("FrozenLake-v1").evaluate("FrozenLake-v1", random_state=np.random.default_rng(0))
