"""Jobs: `saved` keeps their definitions, `progress` reads their state, `control` acts on them."""
