"""Q-learning finds the shortest path along a cliff, and falls off it while exploring. Sarsa keeps its distance."""

import gymnasium

import fivefold as ff

env = gymnasium.make("CliffWalking-v1")
print(f"the best return is {ff.ValueIteration(discount=1).fit(env).values_[36]:.0f}")
for kind in (ff.QLearning, ff.Sarsa):
    agent = kind(epsilon=0.1, final_epsilon=0.1, random_state=0).fit(env, episodes=5000)
    exploring, greedy = agent.learning_curve_[-1000:].mean(), agent.evaluate(env, 2).value
    print(f"\n{kind.__name__}: {exploring:.1f} while exploring, and {greedy:.0f} when greedy")
    for row in agent.policy_.reshape(4, 12)[:3]:
        print(*("↑→↓←"[action] for action in row))

followed = ff.TDPrediction(agent, discount=1, trace_decay=0.8, max_steps=100, random_state=0).fit(env, episodes=500)
print(f"\nTD(λ) follows Sarsa's greedy policy, and values its start at {followed.predict(36):.1f}")
