"""Would the gates notice if the universe, or its runtime, were made worse?"""
