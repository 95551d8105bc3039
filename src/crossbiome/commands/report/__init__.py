"""Draw a saved result again, from its tables. The analysis is not repeated."""
