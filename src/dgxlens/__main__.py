from dgxlens.cli import main

raise SystemExit(main())
