"""Games: matrices, sequences of choices, written trees and turns."""
