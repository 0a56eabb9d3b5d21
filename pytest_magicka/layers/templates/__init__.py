"""Layer I: validation of skill, modifier and item templates."""
