"""The numbers in a rule, as something to estimate from weighted cases."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.core.labels import Domain, Value, is_number
from pmdsl.core.terms import Op, Ref, Term, branches, evaluate, is_op, mentioned, settled, with_branches
from pmdsl.variables import rows
from pmdsl.variables.defining import defined, filled
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Formula, Table, Variable, case_text
from pmdsl.variables.parameters.base import Parameters
from pmdsl.variables.parameters.formulas import FormulaParameters
from pmdsl.variables.parameters.tables import TableParameters

__all__ = ["FormulaParameters", "Parameters", "parameters_of"]


def parameters_of(variable: Variable, arithmetic: Arithmetic, is_noise_only: bool = False) -> Parameters:
    if isinstance(variable.rule, Formula):
        return FormulaParameters(variable, arithmetic, is_noise_only)
    return TableParameters(variable, arithmetic)
