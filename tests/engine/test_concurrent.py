import gc

from jumar.engine.concurrent import collecting_seldom


def test_jobs_that_overlap_leave_the_collector_as_they_found_it():
    usual, first, second = gc.get_threshold(), collecting_seldom(), collecting_seldom()
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold() > usual
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
