"""Would a smaller model do as well? And is the universe more than noise?"""
