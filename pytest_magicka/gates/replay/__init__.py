"""Does the universe still do what it did when its cases were stored, in any process?"""
