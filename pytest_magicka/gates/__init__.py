"""A directory for each report, and in it a module for each gate. `registry` lists them."""
