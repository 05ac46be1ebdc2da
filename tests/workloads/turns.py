"""Two callers with a leaf each take turns of some microseconds, uneven lest they fall into step with the samples. A stack
that is read late or torn pairs them wrongly. It prints the first's share. Usage: turns.py SECONDS_OF_CPU [fork]"""
import functools
import multiprocessing
import sys
import time


def light_leaf(state):
    for _ in range(100 + state % 200):
        state = (state * 75 + 74) % 65537
    return state


def heavy_leaf(state, _):
    for _ in range(100 + state % 200):
        state = (state * 75 + 74) % 65537
    return state


class Work:
    def light(self, state):
        return light_leaf(state)

    def heavy(self, state):
        return functools.reduce(heavy_leaf, (1, 2), state)


def driver(seconds):
    work, state, light, start = Work(), 1, 0, time.monotonic()
    seconds += time.thread_time()
    while time.thread_time() < seconds:
        for _ in range(100):
            light -= time.monotonic()
            state = work.light(state)
            light += time.monotonic()
            state = work.heavy(state)
    print(light / (time.monotonic() - start))


if __name__ == "__main__":
    if sys.argv[2:] == ["fork"]:
        worker = multiprocessing.get_context("fork").Process(target=driver, args=(float(sys.argv[1]),))
        worker.start()
        worker.join()
    else:
        driver(float(sys.argv[1]))
