"""Does every domain, and every cell, take part?"""
