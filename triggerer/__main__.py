"""`python -m triggerer` is `deferral triggerer`."""

import sys

from deferral.cli import main

main(["triggerer", *sys.argv[1:]])
