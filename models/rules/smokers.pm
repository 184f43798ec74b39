# People smoke from stress, or because a friend does. Friendship goes round in circles,
# but a circle of influence alone makes nobody smoke.
let influence = 0.2

rules Smokers {
  type Person: ann, bob, cat
  Knows(ann, bob); Knows(bob, cat)
  Friend(x, y) if Knows(x, y) or Knows(y, x)

  0.3 :: Stress(x) if x in Person
  Smokes(x) if Stress(x)
  influence :: Smokes(x) if Friend(x, y) and Smokes(y)
  0.4 :: Asthma(x) if Smokes(x)
  Healthy(x) if x in Person and not Asthma(x)
}

assert P(Smokes(ann)) = 1 - 0.7 * (1 - influence * (1 - 0.7 * (1 - influence * 0.3)))
assert P(Smokes(ann) | not exists x: Stress(x)) = 0

# A stranger's asthma says something about Ann, through the friend that they share.
assert P(Smokes(ann) | Asthma(cat)) > P(Smokes(ann))
assert Smokers.with(influence: 0).P(Smokes(ann) | Asthma(cat)) = 0.3

# The chances can be learned back from sampled worlds.
assert Smokers.fit(sample(5000)).P(Smokes(bob)) ~= P(Smokes(bob)) within 0.02
