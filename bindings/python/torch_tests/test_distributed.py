"""Two processes over gloo, on loopback."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch_support import LOOPBACK, finish, start


def test_collectives_and_training_match_the_cpu(tmp_path):
    script, store = Path(__file__).with_name("ranks.py"), (tmp_path / "store").as_uri()
    ranks = [start("-X", "faulthandler", script, rank, store, **LOOPBACK) for rank in range(2)]
    with ThreadPoolExecutor(2) as pool:
        outcomes = [pool.submit(finish, rank) for rank in ranks]
    assert not (failures := [str(one.exception()) for one in outcomes if one.exception()]), failures
    assert all(one.result()[0].endswith("reached the end\n") for one in outcomes)
