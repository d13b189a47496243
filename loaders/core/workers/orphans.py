"""Workers must not outlive the process that started them."""

import os
import threading
import time


def end_with(parent: int) -> None:
    """Even if that has ended already."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
