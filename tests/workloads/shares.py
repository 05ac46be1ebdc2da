"""work > light (a quarter of the time) and heavy (the rest). Usage: python3 shares.py SECONDS"""

import sys
import time


def light(state):
    for left in range(5003):
        state = (state * 31 + left) % 8191
    return state


def heavy(state):
    for left in range(15009):
        state = (state * 31 + left) % 8191
    return state


def work(seconds):
    state, stop = 3, time.process_time() + seconds
    while time.process_time() < stop:
        state = heavy(light(state))


work(float(sys.argv[1]))
print("done")
