"""Games on numbered players and strategies: matrices, trees and search."""
