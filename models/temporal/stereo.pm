# Stereo matching along one scan line. A step is a pixel of the left image, and the hidden state is its disparity:
# how far to the left it lies in the right image. Near things shift more.
let right = [10, 52, 31, 200, 180, 230, 160, 64, 12, 45, 77, 28, 90, 15]
let left = [12, 9, 53, 30, 41, 66, 198, 183, 229, 158, 44, 79, 27, 91]

hmm Stereo {
  var Pixel: 1..len(left)
  Pixel[1] := 1
  Pixel' := min(Pixel + 1, len(left))

  # Surfaces are smooth, so the disparity seldom changes.
  var Disparity: 0..3
  Disparity[1] ~ uniform
  Edge ~ bernoulli(0.1)
  Depth ~ uniform(0..3)
  Disparity' := if Edge then Depth else Disparity

  # A pixel looks like its match. One that the right camera cannot see could be anything.
  Hidden ~ bernoulli(0.1)
  Brightness ~ if Hidden or Pixel <= Disparity then normal(100, 80) else normal(right[max(Pixel - Disparity, 1)], 3)
}

# The bright object, at pixels 7 to 10, stands in front of the wall.
let best = viterbi(Disparity | Brightness = left).path
assert best[2..4] = [1, 1, 1]
assert best[7..10] = [3, 3, 3, 3]
assert best[11..14] = [1, 1, 1, 1]
