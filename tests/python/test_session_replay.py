"""Sessions on models whose state ONNX Runtime keeps, and which it therefore replays."""

import random

import numpy as np
import ort_models
import pytest
import ramet
from oracles import mean_kl

MODELS = {"convolution": ort_models.convolutional, "two rotary tables": lambda: ort_models.two_rotary_tables(32)}


@pytest.fixture(params=MODELS)
def model(request):
    with ramet.Model(MODELS[request.param](), backend="ort", threads=1) as opened:
        yield opened


def session_with(engine, ids):
    session = engine.session()
    session.append(ids)
    return session


def test_random_calls_give_a_fresh_engines_logits(model, tmp_path):
    rng = random.Random(1)
    engine = ramet.Engine(model, chunk=16)
    sessions = [session_with(engine, [5]) for _ in range(3)]
    for _ in range(150):
        session, call = rng.choice(sessions), rng.randrange(5)
        if session.token_count > 60 or call == 0:
            session.rewind_to(rng.randint(1, session.token_count))
        elif call == 1:
            sessions[rng.randrange(3)] = session.fork(rng.randint(1, session.token_count))
        elif call == 2:
            session.save(tmp_path / "s")
            sessions[rng.randrange(3)] = engine.load_session(tmp_path / "s")
        elif call == 3:
            session.generate(max_tokens=3, ignore_end=True)
        else:
            session.append([rng.randrange(3, 300) for _ in range(rng.randrange(25))])
        fresh = session_with(ramet.Engine(model), session.tokens).logits()
        assert mean_kl(fresh[np.newaxis], session.logits()[np.newaxis]) < 1e-6


def test_a_batch_runs_each_turn_to_its_end_and_counts_what_it_replays(model):
    engine = ramet.Engine(model)
    first, second = (session_with(engine, list(range(start, start + 40))) for start in (3, 100))
    engine.generate([first, second], max_tokens=10, ignore_end=True)
    assert engine.stats.computed_tokens == 2 * 49
    assert first.generate(max_tokens=0).cached_tokens == 0
