"""Was there enough evidence, and was it of the right kind?"""
