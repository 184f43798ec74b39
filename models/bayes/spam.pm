# Naive Bayes on a bag of words: each word of a message is a separate draw, given its class.
let mail = [
  {Class: spam, Message: "offer is secret"},
  {Class: spam, Message: "click secret link"},
  {Class: spam, Message: "secret sports link"},
  {Class: ham, Message: "play sports today"},
  {Class: ham, Message: "went play sports"},
  {Class: ham, Message: "secret sports event"},
  {Class: ham, Message: "sports is today"},
  {Class: ham, Message: "sports costs money"}
]

# With plain counts, one word that no spam has had rules spam out.
let Counted = learn_bayes(mail) using naive(target: "Class", text: "Message", smoothing: 0)
assert Counted.P(Class = spam | Message = "sports") = 1/6
assert Counted.P(Class = spam | Message = "today is secret") = 0

# Laplace smoothing adds 1 to every count, the classes' too.
let Filter = learn_bayes(mail) using naive(target: "Class", text: "Message", smoothing: 1)
use Filter
P(Class | Message = "today is secret")
assert P(Class = spam | Message = "today is secret") ~= 0.4858
