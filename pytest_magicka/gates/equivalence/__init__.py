"""Does the runtime under test equal the reference, and does neither crash?"""
