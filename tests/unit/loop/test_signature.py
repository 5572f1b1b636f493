import pytest

from ralph_bot.loop.signature import signature


@pytest.mark.parametrize(
    "line",
    [
        "thread 'tests::adds' ({}) panicked at src/lib.rs:10:9:",
        "error in ThreadId({})",
        "panic in goroutine {} [running]",
        'Exception in thread "pool-{0}-thread-{0}" java.lang.Error',
        "Exception in thread Thread-{} (run):",
        "=={}==ERROR: AddressSanitizer: heap-use-after-free",
    ],
)
def test_a_threads_id_does_not_make_a_failure_look_new(line):
    assert signature(line.format(4821)) == signature(line.format(77))


def test_another_test_or_value_does():
    panic = "thread 'tests::{}' (7) panicked at src/lib.rs:10:9:\nassertion failed: left == {}"
    assert len({signature(panic.format(*words)) for words in (("adds", 1), ("adds", 2), ("parses", 1))}) == 3
