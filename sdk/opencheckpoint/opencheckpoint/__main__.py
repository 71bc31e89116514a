from opencheckpoint.cli import main

raise SystemExit(main())
