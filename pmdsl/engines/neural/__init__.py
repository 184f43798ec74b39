"""Small neural networks in NumPy, for the learners that scikit-learn lacks."""
