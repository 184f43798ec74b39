"""`pmdsl report`: a `.pm` file as one HTML page that needs nothing else."""
