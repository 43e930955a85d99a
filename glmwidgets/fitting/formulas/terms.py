"""Reading a formula's text, and refusing arithmetic that its operators would quietly ignore."""

from collections.abc import Collection, Iterator
from math import comb, prod
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser.types import ASTNode, Factor, Token

from glmwidgets.errors import SettingError, unknown
from glmwidgets.fitting.formulas.parser import Parser, no_bar, outline
from glmwidgets.fitting.formulas.text import as_typed
from glmwidgets.fitting.formulas.translation import refuse_dollar
from glmwidgets.fitting.limits import MAX_COEFFICIENTS, check_terms

_POWERS = ("**", "^")
_PRODUCTS = ("*", ":", "/", "in")


def sides(text: str) -> tuple[str, str]:
    """What is left of the ``~``, and what is right of it."""
    if not isinstance(text, str):
        raise SettingError(f"The formula is text, such as 'y ~ a + b'; got {type(text).__name__}.")
    text = as_typed(text)
    refuse_dollar(text)
    try:
        operators = (token for token in outline(text) if token.kind is Token.Kind.OPERATOR)
        tilde = next((token for token in operators if "~" in token.token), None)
    except FormulaicError as error:
        raise _unreadable(text, error) from None
    if tilde is None:
        raise needs_one_target(text)
    at = text.index("~", tilde.source_start)
    left = text[:at].strip()
    if not left:
        raise needs_one_target(text)
    if not text[at + 1 :].strip():
        raise SettingError(
            f"The formula {text!r} has nothing to fit. For a mean alone, write '~ 1'."
        )
    return left, text[at + 1 :]


def needs_one_target(text: str) -> SettingError:
    """The refusal of a left side that is not one value for each row."""
    return SettingError(
        f"The formula {text!r} needs one target to the left of '~', as in 'y ~ a + b'. For a sum, "
        "write I(a + b). For grouped binomial data, write cbind(successes, failures)."
    )


def right_side(
    text: str, features: list[str], set_aside: Collection[Any]
) -> tuple[bool, list[list[Factor]]]:
    """Whether the model has an intercept, and each other term's factors.

    A dot stands for ``features``. The columns ``set_aside`` are the target's and the like.
    """
    right = f"~ {sides(text)[1]}"
    context = {"__formulaic_variables_available__": features}
    parser = Parser({*features, *set_aside})
    try:
        tree = parser.get_ast(right, context=context)
        check_terms(_most_terms(tree, len(features)), MAX_COEFFICIENTS)
        context["__formulaic_variables_used_lhs__"] = []
        for node in _operations(tree):
            _check_operands(node)
            if node.operator.symbol == "-":
                _check_removal(node, context, features, set_aside)
        terms: Any = formulaic.Formula.from_spec(right, parser=parser, context=context)
    except (FormulaicError, SyntaxError) as error:
        raise _unreadable(text, error) from None
    intercept = any(str(term) == "1" for term in terms)
    products = [list(term.factors) for term in terms if str(term) != "1"]
    if any(f.eval_method is Factor.EvalMethod.LITERAL for term in products for f in term):
        raise SettingError(
            f"The formula {text!r} multiplies a term by the intercept. Take the 1 out of the "
            "brackets, and list that term on its own."
        )
    return intercept, products


def _unreadable(text: str, error: Exception) -> SettingError:
    reason = str(error).splitlines()[0]  # the rest is the formula, in terminal colours
    return SettingError(
        f"Cannot read the formula {text!r}: {reason} Arithmetic and comparisons go inside I(), "
        "and an unusual column name between backticks."
    )


def _most_terms(node: Any, columns: int) -> int:
    """How many terms a parsed formula can expand to. Expanding it to count them could take hours."""
    if not isinstance(node, ASTNode):
        return int(node is not None)
    symbol = node.operator.symbol
    sizes = [_most_terms(each, columns) for each in node.args]
    if symbol in _POWERS and (power := str(node.args[1])).isdigit():
        return sum(comb(sizes[0], k) for k in range(1, min(int(power), sizes[0]) + 1))
    if symbol == "*":
        return prod(sizes) + sum(sizes)
    if symbol == ":":
        return prod(sizes)
    return columns if symbol == "." else sum(sizes)


def _operations(tree: Any) -> Iterator[ASTNode]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ASTNode):
            yield node
            waiting += node.args


def _is_number(node: Any) -> bool:
    return isinstance(node, Token) and node.kind is Token.Kind.VALUE


def _is_one_term(node: Any) -> bool:
    if isinstance(node, ASTNode):
        return node.operator.symbol == ":" and all(map(_is_one_term, node.args))
    return True


def _written(node: Any) -> str:
    """A part of the formula as text."""
    if not isinstance(node, ASTNode):
        bare = node.kind is not Token.Kind.NAME or node.token.isidentifier()
        return node.token if bare else f"`{node.token}`"
    parts = [f"({_written(a)})" if isinstance(a, ASTNode) else _written(a) for a in node.args]
    if len(parts) < 2:
        return node.operator.symbol + "".join(parts)
    return f" {node.operator.symbol} ".join(parts)


def _check_operands(node: ASTNode) -> None:
    """Refuse ``x**2``, ``x*x``, ``1/x`` and the like, each of which is only ``x`` to a formula."""
    symbol, operands = node.operator.symbol, list(node.args)
    if symbol == "|":
        raise no_bar()
    numbers = [operand.token for operand in operands if _is_number(operand)]
    if symbol in _POWERS:
        is_arithmetic = _is_one_term(operands[0])
    elif symbol in _PRODUCTS:
        repeated = isinstance(operands[0], Token) and str(operands[0]) == str(operands[1])
        is_arithmetic = repeated or bool(numbers)
    else:
        is_arithmetic = any(number != "1" for number in numbers)  # 1 is the intercept
    if not is_arithmetic:
        return
    if symbol in (*_POWERS, *_PRODUCTS):
        written = _written(node)
        meant = written.replace(" ^ ", " ** ").replace(" : ", " * ")
    else:
        written = f"{symbol} {numbers[-1]}"
        meant = f"x {written}"
    raise SettingError(
        f"In a formula {symbol!r} combines terms, so '{written}' is not arithmetic. For that, "
        f"write I({meant})."
    )


def _check_removal(
    node: ASTNode, context: dict[str, Any], features: list[str], set_aside: Collection[Any]
) -> None:
    """Refuse a minus that removes no term: it was meant as a difference, or is misspelt."""

    def terms(part: Any) -> list[Any]:
        return list(part.to_terms(context=context))

    *before, after = node.args
    removed = [term for term in terms(after) if str(term) != "1"]
    removed = [term for term in removed if not all(f.expr in set_aside for f in term.factors)]
    if not removed:
        return
    present = terms(before[0]) if before else []
    if any(term in present for term in removed):
        return
    factor = removed[0].factors[0]
    if factor.eval_method is Factor.EvalMethod.LOOKUP and factor.expr not in features:
        raise SettingError(
            f"The formula removes no term. {unknown('column', factor.expr, features)}"
        )
    raise SettingError(
        f"In a formula '-' removes a term, and '{_written(after)}' is not among those before it. "
        f"Leave it out or, for a difference, write I(x - {_written(after)})."
    )
