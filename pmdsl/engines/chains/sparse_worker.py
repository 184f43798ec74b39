"""A program that solves A x = b and A' y = c, or A y = c, for a sparse A. Its input and output are NumPy's own format.

SuperLU cannot be interrupted, so it runs apart.
"""

import io
import sys

if __name__ == "__main__":
    import numpy as np
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    given = np.load(io.BytesIO(sys.stdin.buffer.read()))
    matrix = csc_array((given["data"], given["indices"], given["indptr"]))
    # The matrix is diagonally dominant, so it needs no pivoting, which would spoil the ordering.
    factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    output = io.BytesIO()
    np.save(output, [factors.solve(given["first"]), factors.solve(given["second"], sys.argv[1])])
    sys.stdout.buffer.write(output.getvalue())
