"""The first import of the fork server, which offers no other way to run code in it.

Left alone, the server would finish importing a framework, and unload it, after the run has ended.
"""

import os
import sys

from normspec.runner.lifetime import die_with_parent

if sys.orig_argv[-1].startswith("from multiprocessing.forkserver import"):
    os.setsid()  # A signal to the run's group would otherwise look like the death of every worker.
    die_with_parent()
