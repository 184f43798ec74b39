# Is it a day for a picnic? A tree, a version space and clusters, from eight invented days.
let days = {
  sky:    [sun,  sun,  rain, cloud, sun,  rain, cloud, sun],
  wind:   [calm, gale, calm, calm,  calm, gale, gale,  calm],
  day:    [work, free, free, free,  free, work, free,  work],
  picnic: [yes,  no,   no,   no,    yes,  no,   no,    yes]
}

let Concept = classifier(days, target: "picnic") using version_space
assert Concept.training().specific = "sky = sun and wind = calm" and Concept.training().converged

let sizes = {height: [150, 152, 155, 180, 183, 185], weight: [50, 54, 52, 80, 85, 82]}
assert clusters(sizes, k: 2).predict(sizes) = [1, 1, 1, 2, 2, 2]

let Tree = classifier(days, target: "picnic") using tree
assert Tree.predict({sky: sun, wind: calm, day: free}) = yes
assert Tree.score(days).accuracy = 1
use Tree
