"""The classic learners: classifiers, regression, clusters and components."""
