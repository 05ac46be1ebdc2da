"""Threads write down their own tracebacks, and then sleep on the same line. Each line of NAME.stack is one frame, from
the innermost: "function file:line"."""
import asyncio
import ctypes
import functools
import os
import sys
import threading
import time


def note(name):
    frame, lines = sys._getframe(1), []
    while frame:
        lines.append(f"{frame.f_code.co_name} {os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}\n")
        frame = frame.f_back
    with open(name + ".part", "w", encoding="utf-8") as file:
        file.writelines(lines)
    os.rename(name + ".part", name + ".stack")
    return 600


def park(name):
    time.sleep(note(name))


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Shop:
    class Till:
        @staticmethod
        @logged
        def größe():
            def each():
                yield park("main")
            return [item for item in each()]

    @property
    def total(self):
        return sum(self.Till.größe())


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    return park("callback")


async def inner():
    park("coroutine")


async def outer():
    await inner()


# Its lines take the table's longer forms.
exec(compile("def far():\n" + "    x = [1, 2, 3]\n" * 150 + "\n" * 300 + "    park('far')\n", "made.py", "exec"))

threading.Thread(target=ctypes.CDLL(None).qsort, args=((ctypes.c_int * 2)(), 2, 4, compare), name="a sorter with a long name").start()
threading.Thread(target=lambda: asyncio.run(outer())).start()
threading.Thread(target=far).start()
Shop().total
