# A shift cipher moves every letter the same number of places along the alphabet.
# Try all 26 shifts, and keep the one that reads most like English.
let English = ngram("""
  The baker opens her shop before the sun is up. She sells bread to the children who are on their way to school.
  When the weather is good, we walk through the town and drink coffee by the river.
  My brother would like to learn something new this year, but he has not found the time.
  There is a small house with a garden behind the station, and nobody knows who lives there.
  Next to it is a quiet zoo, which has just one fox.
""", order: 2, unit: letter)
use English

let secret = "tlla tl ha aol vsk iypknl"

let letters = tokens("abcdefghijklmnopqrstuvwxyz")
let place = {letters[i]: i for i in 1..26}
let moved(sign, shift) = if sign in letters then letters[(place[sign] - 1 - shift) mod 26 + 1] else sign
let decoded(shift) = [moved(sign, shift) for sign in tokens(secret)]

let best = max(logP(decoded(shift)) for shift in 0..25)
let key = min(shift for shift in 0..25 if logP(decoded(shift)) = best)

key
decoded(key)

assert key = 7
assert decoded(key) = tokens("meet me at the old bridge")

# With every shift as likely beforehand, there is no real doubt.
assert P(decoded(key)) / sum(P(decoded(shift)) for shift in 0..25) > 0.999
