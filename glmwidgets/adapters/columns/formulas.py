"""The columns of a design that patsy or formulaic built, as products of their factors."""

import inspect
import re
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import product
from operator import mul
from typing import Any

from glmwidgets.adapters.columns.algebra import ONE, Atoms, Column, Run, remembered
from glmwidgets.adapters.columns.probing import require_row_by_row
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import SettingError, UnsupportedModelError, listing
from glmwidgets.fitting.formulas.expressions import columns_read

# A factor's expression, whether it is categorical, and a function from a frame to its columns.
_Factor = tuple[str, bool, Any]


def formula_columns(spec: Any, atoms: Atoms) -> list[Column]:
    """One column per column of the design, in its order."""
    table = atoms.table
    made: dict[Any, list[Column]] = {}

    def columns_of(key: Any, expression: str, categorical: bool, build: Any) -> list[Column]:
        if expression in table.dtypes and not categorical:
            return made.setdefault(expression, made.get(expression) or [atoms.raw(expression)])
        if key not in made:
            read = [expression] if expression in table.dtypes else columns_read(expression, table)
            if not read:
                raise UnsupportedModelError(
                    f"The formula's {expression} reads no column of the data. Add it to the frame."
                )
            run: Run = remembered(lambda rows: build(rows.frame(read)))
            sample = table.take(witness_rows(table, []))
            if expression not in read:
                try:
                    require_row_by_row(run, table, read, expression)
                except UnsupportedModelError:
                    raise
                except Exception as error:  # patsy's and formulaic's own
                    raise UnsupportedModelError(
                        f"The formula's {expression} cannot be evaluated for only some of the rows. "
                        "Add it to the frame as a column, and fit again."
                    ) from error
            width, sources = run(sample).shape[1], frozenset(read)
            coded = categorical and expression.startswith((f"C({read[0]},", f"C({read[0]})"))
            made[key] = [atoms.output(run, at, expression, sources, coded) for at in range(width)]
        return made[key]

    columns: list[Column] = []
    names = iter(spec.column_names)
    read_terms = _patsy_terms if hasattr(spec, "term_codings") else _formulaic_terms
    for factors in read_terms(spec):
        choices = [columns_of(key, *factor) for key, factor in reversed(factors)]
        term = tuple(_label(factor[0]) for _, factor in factors)
        cells = (reduce(mul, reversed(cell), ONE) for cell in product(*choices))
        coded = [expression for _, (expression, categorical, _) in factors if categorical]
        equals = " = " if len(factors) == 1 else "="
        columns += [
            replace(column, term=term, name=_with_plain_levels(next(names), coded, equals))
            for column in cells
        ]
    return columns


def _label(expression: str) -> str:
    """``party`` for ``C(party, ...)``."""
    return re.sub(r"^C\((\w+)(,.*)?\)$", r"\1", expression)


def _with_plain_levels(name: str, expressions: list[str], equals: str) -> str:
    """``party = green`` for ``C(party)[T.green]``. A sum or Helmert contrast is no level."""
    for expression in expressions:
        label = _label(expression)
        has_contrasts = expression.startswith("C(") and "," in expression
        has_only_flags = not has_contrasts or "treatment" in expression.lower()
        mark = r"(?:T\.)?" if has_only_flags else r"T\."
        found = re.search(rf"(?<![^:]){re.escape(expression)}\[{mark}(.*?)\](?![^:])", name)
        if found:
            name = f"{name[: found.start()]}{label}{equals}{found[1]}{name[found.end() :]}"
    return name


def _patsy_terms(info: Any) -> Iterator[list[tuple[Any, _Factor]]]:
    import patsy

    def alone(factor: Any, contrast: Any) -> tuple[Any, _Factor]:
        details = info.factor_infos[factor]
        width = details.num_columns if contrast is None else contrast.matrix.shape[1]
        coding = patsy.SubtermInfo([factor], {} if contrast is None else {factor: contrast}, width)
        names, codings = (
            [str(at) for at in range(width)],
            OrderedDict({patsy.Term([factor]): [coding]}),
        )
        design = patsy.DesignInfo(names, {factor: details}, codings)
        keep = patsy.NAAction(NA_types=[])

        def build(frame: Any) -> Any:
            return patsy.build_design_matrices([design], frame, keep)[0]

        return (factor, width), (factor.name(), contrast is not None, build)

    for subterms in info.term_codings.values():
        for subterm in subterms:
            yield [alone(f, subterm.contrast_matrices.get(f)) for f in subterm.factors]


def _formulaic_terms(spec: Any) -> Iterator[list[tuple[Any, _Factor]]]:
    import formulaic
    from formulaic.parser.types import Factor, Term

    context = _callers_names({v.partition(".")[0] for v in spec.variables if v.source == "context"})

    how: dict[str, Any] = {"output": "numpy"}
    if spec.materializer == "tabmat":  # glum's, which has its own rules for levels
        settings = {**spec.materializer_params, "add_column_for_intercept": True}
        how = {"materializer": "tabmat", "materializer_params": settings, "output": spec.output}

    def alone(scoped: Any) -> tuple[Any, _Factor]:
        factor, first = scoped.factor.factor, int(scoped.reduced)
        kind, state = spec.encoder_state[factor.expr]
        terms = [Term([factor])]
        if first:
            terms.insert(0, Term([Factor("1", eval_method="literal")]))
        single = formulaic.ModelSpec(
            formulaic.SimpleFormula(terms),
            na_action="ignore",
            **how,
            transform_state=spec.transform_state,
            encoder_state={factor.expr: (kind, state)},
        )

        def build(frame: Any) -> Any:
            matrix = single.get_model_matrix(frame, context=dict(context))
            return (matrix.toarray() if hasattr(matrix, "toarray") else matrix)[:, first:]

        return (factor, first), (factor.expr, kind is Factor.Kind.CATEGORICAL, build)

    for row in spec.structure:
        for scoped_term in (
            row.scoped_terms if row.columns else []
        ):  # glum keeps its intercept apart
            yield [alone(scoped) for scoped in scoped_term.factors]


def _callers_names(names: set[str]) -> dict[str, Any]:
    """The user's own functions and constants, which formulaic does not keep with a fit.

    They are looked up where `explain` was called. One that has changed since the fit gives other
    predictions than the model's, and the model is then refused.
    """
    from formulaic.transforms import TRANSFORMS

    found: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame is not None and found.keys() != names:
        if not str(frame.f_globals.get("__name__")).startswith("glmwidgets."):
            visible = frame.f_globals | dict(frame.f_locals)
            found = {name: visible[name] for name in names & visible.keys()} | found
        frame = frame.f_back
    if lost := names - found.keys() - TRANSFORMS.keys():
        raise SettingError(
            f"The formula uses {listing(sorted(lost))}, which formulaic does not keep with the fit. "
            "Define or import that where you call explain() or explore()."
        )
    return found
