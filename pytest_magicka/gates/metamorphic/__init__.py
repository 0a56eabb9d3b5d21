"""Does a small change to the world make a difference, and only where it should?"""
