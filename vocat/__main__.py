import sys

from vocat.cli import main

sys.exit(main())
