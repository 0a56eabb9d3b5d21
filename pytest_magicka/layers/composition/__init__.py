"""Layer II: a loadout's structure, loops and charge at the worst roll."""
