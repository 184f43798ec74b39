"""The numbers in a rule, as something to estimate from weighted cases."""

from __future__ import annotations

from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.model import Formula, Variable
from pmdsl.variables.parameters.base import Parameters
from pmdsl.variables.parameters.formulas import FormulaParameters
from pmdsl.variables.parameters.tables import TableParameters

__all__ = ["FormulaParameters", "Parameters", "parameters_of"]


def parameters_of(variable: Variable, arithmetic: Arithmetic, is_noise_only: bool = False) -> Parameters:
    if isinstance(variable.rule, Formula):
        return FormulaParameters(variable, arithmetic, is_noise_only)
    return TableParameters(variable, arithmetic)
