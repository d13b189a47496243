"""Runs the command line with a mishap at its Nth write, move or removal: `mishaps.py KIND N LOG ARGUMENT...`.

Every such step, in any process, is appended to LOG. With N = 0, nothing goes wrong.
"""

import errno
import fcntl
import os
import signal
import sys
import time

from speechshards.scripts.cli import main

KIND, STEP, LOG, PARENT = sys.argv[1], int(sys.argv[2]), sys.argv[3], os.getpid()


def strike():
    if KIND == "full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if KIND == "pause":
        while not os.path.exists(f"{LOG}.go"):
            time.sleep(0.01)
        return
    victim = os.getpid() if KIND == "worker" else PARENT
    os.kill(victim, signal.SIGINT if KIND == "interrupt" else signal.SIGKILL)
    time.sleep(60)


def logged(action):
    def step(path, *more, **options):
        name = str((path, *more)[-1])
        if ".speechshards-work/locks" not in name and not name.endswith(".progress") and "/receipts/" not in name:
            with open(LOG, "a+") as log:
                fcntl.flock(log, fcntl.LOCK_EX)
                log.seek(0)
                is_due = len(log.readlines()) + 1 == STEP
                print(os.getpid(), "struck" if is_due else action.__name__, name, file=log)
            if is_due:
                strike()
        return action(path, *more, **options)

    return step


os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # as in `main`, so that workers inherit these changes
os.replace, os.unlink = logged(os.replace), logged(os.unlink)
del sys.argv[1:4]
main()
