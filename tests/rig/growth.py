"""Checks that work grows in proportion to its input.

The steps of a regular expression cannot be counted, so this compares the thread's CPU time at two sizes. Unlike a time
limit, that ratio does not depend on the machine's speed or load.
"""

import inspect
import time
from functools import wraps

# At 16 times the size, linear work costs 16 times as much and quadratic work 256 times.
FACTOR, MOST_GROWTH = 16, 64
# Some systems count CPU time only in steps of about this many seconds.
RESOLUTION = 0.005


def grows_linearly(size):
    """Run the test with this `size` and with a far smaller one, and fail it if its cost grows faster than the size."""

    def decorate(test):
        def cost(size, arguments):
            started = time.thread_time()
            test(size=size, **arguments)
            return max(time.thread_time() - started, RESOLUTION)

        @wraps(test)
        def compare(**arguments):
            # The first run also loads grammars and compiles patterns.
            cost(size // FACTOR, arguments)
            growths = (cost(size, arguments) / cost(size // FACTOR, arguments) for _ in range(3))
            assert any(growth < MOST_GROWTH for growth in growths), "The cost grows faster than the input."

        # pytest would take `size` for a fixture.
        parameters = inspect.signature(test).parameters
        compare.__signature__ = inspect.Signature([each for name, each in parameters.items() if name != "size"])
        return compare

    return decorate
