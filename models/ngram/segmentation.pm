# Put the spaces back. Word frequencies alone go far, and the word before settles what they leave open.
let text = """
  The dog is now here. The cat is now here. The bus is now here. We are now here.
  The road leads nowhere. That path leads nowhere. The old track leads nowhere.
  The dog sat down by the road. We sat down to eat. The cat is on the old bus.
"""
let Single = ngram(text, order: 1)
let Pairs = ngram(text, order: 2)
use Pairs

segment("thedogisnowhere")
segment("theroadleadsnowhere")

assert Single.segment("wesatdownbytheoldroad") = ["we", "sat", "down", "by", "the", "old", "road"]

# One word costs less than two, so single words always read `nowhere`. Pairs know what follows `is`.
assert Single.segment("thedogisnowhere") = ["the", "dog", "is", "nowhere"]
assert segment("thedogisnowhere") = ["the", "dog", "is", "now", "here"]
assert segment("theroadleadsnowhere") = ["the", "road", "leads", "nowhere"]

# A word that was never seen pays for each of its letters, so it takes no more of them than it must.
assert segment("thezebrasatdown") = ["the", "zebra", "sat", "down"]

# The same model mends spelling, and the word before chooses between `cat` and `sat`.
assert correct("The xat is on teh bus. We xat down.") = "The cat is on the bus. We sat down."
