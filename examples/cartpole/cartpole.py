"""Gymnasium's CartPole as a game: four floats, two actions and an ending."""

from gymnasium.envs.classic_control import CartPoleEnv

from magicka_runtime import Game

ACTIONS = {"push_left": 0, "push_right": 1}


def create_environment(rng):
    environment = CartPoleEnv()
    environment.reset(seed=rng.getrandbits(32))
    return environment


universe = Game(
    create_state=create_environment,
    cast_spell=lambda environment, spell, executor, rng: environment.step(ACTIONS[spell[0].rune]),
    runes=list(ACTIONS),
    program_length=(1, 1),
    is_terminal=lambda environment: environment.steps_beyond_terminated is not None,
    get_snapshot=lambda environment: environment.state,
    domains={
        "position": ["state.0"],
        "speed": ["state.1"],
        "angle": ["state.2"],
        "spin": ["state.3"],
    },
)
