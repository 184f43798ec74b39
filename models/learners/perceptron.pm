# A perceptron learns OR, and cannot learn XOR. A network with a hidden layer can.
let either = {a: [0, 0, 1, 1], b: [0, 1, 0, 1], out: [0, 1, 1, 1]}
let just_one = {a: [0, 0, 1, 1], b: [0, 1, 0, 1], out: [0, 1, 1, 0]}

# Only the first weight is ever wrong. It goes from -0.2 to 0 to 0.2, and the third epoch has no mistake.
let Or = classifier(either, target: "out") using perceptron(weights: [-0.2, 0.4], rate: 0.2, threshold: 0)
explain Or.training()
assert Or.training().weights ~= {a: 0.2, b: 0.4} and Or.training().epochs = 3
assert Or.predict(either) = either.out

# No straight line has the two 1s of XOR on one side and the two 0s on the other.
let Xor = classifier(just_one, target: "out") using perceptron(weights: [-0.2, 0.4], rate: 0.2, threshold: 0)
Xor.score(just_one)
assert not Xor.training().converged

let Net = classifier(just_one, target: "out") using mlp(hidden: 4)
assert Net.predict(just_one) = just_one.out
use Net
