"""Does a cast have many causes, and do casts differ from one another?"""
