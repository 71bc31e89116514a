#!/usr/bin/env python3
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).resolve().parent / "sdk" / "python"))

    from checkpoint_site.cli import main

    main()
