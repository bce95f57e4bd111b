import sys

from axiowl.cli.main import main

sys.exit(main())
