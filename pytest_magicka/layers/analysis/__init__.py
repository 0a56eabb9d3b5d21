"""The graph, gain matrix and criticality of a loadout, which Layers II and III share."""
