"""Gives up the right to make processes and threads, then compiles a model and prints its answer."""

import os
import resource
import sys

import kiln

NOBODY = 65534

if os.getuid() == 0:  # The limit does not bind root.
    os.setuid(NOBODY)
resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
try:
    os.fork()
except OSError:
    print(kiln.compile("export fn f(x: f64) -> (y) { return grad(x * x, x) }").f(3))
else:
    sys.exit("this process can still fork")
