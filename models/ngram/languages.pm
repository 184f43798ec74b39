# Which language is this? One model of letter trigrams for each, and Bayes' rule over the three.
let English = ngram("""
  The baker opens her shop before the sun is up. She sells bread to the children who are on their way to school.
  When the weather is good, we walk through the town and drink coffee by the river.
  My brother would like to learn something new this year, but he has not found the time.
  There is a small house with a garden behind the station, and nobody knows who lives there.
""", order: 3, unit: letter)

let French = ngram("""
  La boulangère ouvre sa boutique avant le lever du soleil. Elle vend du pain aux enfants qui vont à l'école.
  Quand il fait beau, nous traversons la ville et nous buvons un café au bord de la rivière.
  Mon frère voudrait apprendre quelque chose de nouveau cette année, mais il n'a pas trouvé le temps.
  Il y a une petite maison avec un jardin derrière la gare, et personne ne sait qui y habite.
""", order: 3, unit: letter)

let German = ngram("""
  Die Bäckerin öffnet ihren Laden vor Sonnenaufgang. Sie verkauft Brot an die Kinder, die zur Schule gehen.
  Wenn das Wetter schön ist, gehen wir durch die Stadt und trinken am Fluss einen Kaffee.
  Mein Bruder möchte in diesem Jahr etwas Neues lernen, aber er hat noch nicht die Zeit gefunden.
  Hinter dem Bahnhof steht ein kleines Haus mit einem Garten, und niemand weiß, wer dort wohnt.
""", order: 3, unit: letter)

# The three are equally likely beforehand.
let chance(model, text) = model.P(text) / (English.P(text) + French.P(text) + German.P(text))
let guess(text) = {english: chance(English, text), french: chance(French, text), german: chance(German, text)}

guess("nous avons faim")
guess("station")

assert guess("what are they thinking").english > 0.99
assert guess("nous avons faim").french > 0.99
assert guess("ich verstehe dich nicht").german > 0.99

# Four sentences teach little, so a very short text can mislead.
assert guess("wir sind hier").english > guess("wir sind hier").german
assert guess("wir sind hier in der stadt").german > 0.99
