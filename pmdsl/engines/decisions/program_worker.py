"""A program that finds the least values that meet some linear bounds. Its input and output are NumPy's own format.

HiGHS cannot be interrupted, so it runs apart.
"""

import io
import sys

if __name__ == "__main__":
    import numpy as np
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    given = np.load(io.BytesIO(sys.stdin.buffer.read()))
    fixed, limits = given["fixed"], given["limits"]
    matrix = csr_array((given["numbers"], (given["rows"], given["columns"])), (len(limits), len(fixed)))
    bounds = np.column_stack([np.where(np.isnan(fixed), end, fixed) for end in (-np.inf, np.inf)])
    found = linprog(np.ones(len(fixed)), matrix, limits, bounds=bounds)
    output = io.BytesIO()
    np.save(output, found.x if found.success else 0.0)
    sys.stdout.buffer.write(output.getvalue())
