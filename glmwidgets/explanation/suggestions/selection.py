"""Which candidates the model lacks. Each is judged beside the others, so none takes another's credit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glmwidgets.data.split import Split
from glmwidgets.explanation.suggestions.candidates import Candidate, Kind
from glmwidgets.explanation.suggestions.joint import Joint, Summed
from glmwidgets.explanation.suggestions.residuals import Move, Residuals
from glmwidgets.explanation.suggestions.score_tests import LEVEL, Sums, Verdict, verdict
from glmwidgets.fitting.design import Block

LEAST_SHARE = 0.01  # of the best gain; a smaller one may only be what is left of the best
_BEYOND_CURVES = 0.01  # a p-value; the candidate has passed the test that allows for the search
_LARGE_EFFECT = 0.02  # of the deviance
_MOST_RESCALING = 1.5
_LEAST_BEND = 0.5  # of the link, from the identity at 0 towards the logarithm at 1


class Selection(NamedTuple):
    """The candidates that the model lacks, and what is left once they are allowed for."""

    verdicts: dict[Candidate, Verdict]  # with p-values that allow for the search
    residuals: Residuals
    last_step: Move  # which was too small to take, and is allowed for to first order
    coefficients: int  # about how many have been fitted
    link_gain: float  # what the log link would take off the deviance; negative if it would add


class _Contest:
    """Tests of some candidates, each given the model's own columns and any of the others."""

    def __init__(
        self,
        joint: Joint,
        summed: Summed,
        candidates: Sequence[Candidate],
        rivals: Mapping[Kind, float],
    ) -> None:
        own, *others = joint.columns
        rest = np.concatenate([own[:0], *others])
        self._summed, self._rivals, self._own_width = summed, rivals, len(own)
        self._places = {c: at - len(own) for c, at in zip(candidates, others, strict=True)}
        self._sums = [
            sums._replace(score=sums.score + taken).given(own, rest)
            for sums, taken in zip(summed.by_predictor, summed.taken, strict=True)
        ]

    def _given(self, known: Sequence[Candidate], wanted: Candidate) -> list[Sums]:
        columns = np.concatenate([np.zeros(0, int), *(self._places[each] for each in known)])
        return [sums.given(columns, self._places[wanted]) for sums in self._sums]

    def verdict(self, candidate: Candidate, known: Sequence[Candidate]) -> Verdict:
        """The test of one candidate, given some others."""
        return verdict(self._given(known, candidate), candidate.sizes, self._summed.noise)

    def p_value(self, candidate: Candidate, found: Verdict) -> float:
        """Bonferroni's, for the search."""
        return min(found.p_value * self._rivals[candidate.kind], 1.0)

    def bend(self, link: Candidate, known: Sequence[Candidate]) -> tuple[float, float]:
        """The score and the information for the coefficient of the link's column."""
        (sums,) = self._given(known, link)
        scale = self._summed.scales[0, self._own_width + self._places[link][0]] or np.inf
        return float(sums.score[0] / scale), float(sums.information[0, 0] / scale**2)

    def forward(self, second_chances: bool) -> dict[Candidate, Verdict]:
        """The best candidate, then the best given that one, and so on while any passes its test."""
        chosen: dict[Candidate, Verdict] = {}
        waiting = {candidate: self.verdict(candidate, []) for candidate in self._places}
        up_to_date = set(waiting)
        while waiting:
            # A gain seldom grows when another term comes in, so only the leader is tested again.
            leader = max(waiting, key=lambda candidate: waiting[candidate].gain)
            if leader not in up_to_date:
                waiting[leader] = self.verdict(leader, list(chosen))
                up_to_date.add(leader)
                continue
            found = waiting.pop(leader)
            if found.gain <= LEAST_SHARE * max((v.gain for v in chosen.values()), default=0):
                break
            if self._passes(leader, found, second_chances) and self._is_itself(
                leader, list(chosen)
            ):
                chosen[leader] = found._replace(p_value=self.p_value(leader, found))
                up_to_date.clear()
        return chosen

    def _passes(self, candidate: Candidate, found: Verdict, second_chances: bool) -> bool:
        """A large effect swells the very residuals that judge it. It passes for now on the plain test."""
        noise = self._summed.noise
        is_large = found.drop > _LARGE_EFFECT * noise.dispersion * noise.units
        on_trial = is_large and second_chances
        return (found.plain_p_value if on_trial else found.p_value) * self._rivals[
            candidate.kind
        ] < LEVEL

    def _is_itself(self, candidate: Candidate, known: list[Candidate]) -> bool:
        """A product or a link must hold beyond curves, and a link must bend towards the log."""
        curves = [each for each in self._places if len(each.columns) == 1]
        if candidate.kind == "link":
            score, information = self.bend(candidate, known)
            if score < _LEAST_BEND * information:
                return False
        elif candidate.kind == "product":
            curves = [each for each in curves if each.columns[0] in candidate.columns]
        else:
            return True
        found = self.verdict(candidate, list(dict.fromkeys(known + curves)))
        return found.plain_p_value < _BEYOND_CURVES

    def backward(self, chosen: dict[Candidate, Verdict]) -> dict[Candidate, float]:
        """The p-values of the ``chosen``, without any that fails once the others are fitted."""
        kept = {candidate: found.p_value for candidate, found in chosen.items()}
        for candidate in reversed(chosen):
            others = [each for each in kept if each is not candidate]
            if not others and kept[candidate] < LEVEL:
                break
            p_value = self.p_value(candidate, self.verdict(candidate, others))
            if p_value >= LEVEL:
                del kept[candidate]
            elif kept[candidate] >= LEVEL:
                kept[candidate] = p_value
        return kept


def select(
    split: Split,
    own: list[Block],
    candidates: list[Candidate],
    start: Residuals,
    rivals: Mapping[Kind, float],
) -> Selection:
    """Choose among the candidates. ``rivals`` is what each kind's p-values are multiplied by."""
    everything = Joint(split, own, [candidate.blocks for candidate in candidates])
    summed = everything.summed(start)
    before = _Contest(everything, summed, candidates, rivals)
    chosen = before.forward(second_chances=start.options.cluster is None)
    link_gain = 0.0
    for link in (candidate for candidate in candidates if candidate.kind == "link"):
        score, information = before.bend(link, [each for each in chosen if len(each.columns) == 1])
        link_gain = 2 * score - information
    own_step = everything.step(summed)
    if not chosen:
        return Selection({}, start, own_step.move, len(everything.columns[0]), link_gain)

    # A score test is only the first of Newton's steps. A few more show what is really needed.
    joint = Joint(split, own, [candidate.blocks for candidate in chosen])
    end = joint.settled(start, everything.step(summed, map(candidates.index, chosen)))
    last = end.summed
    if any(each.p_value >= LEVEL for each in chosen.values()):
        last = joint.summed(end.residuals, start, plain=last)
    after = _Contest(joint, last, list(chosen), rivals)
    verdicts: dict[Candidate, Verdict] = {}
    kept = after.backward(chosen)
    for candidate, p_value in kept.items():
        # The fall in deviance lies between the score test's estimate of it and Wald's.
        by_score, by_wald = chosen[candidate], after.verdict(candidate, list(verdicts))
        if len(kept) < len(chosen):
            by_score = before.verdict(candidate, list(verdicts))
        drop, gains = np.sqrt(by_score.drop * by_wald.drop), np.sqrt(by_score.gains * by_wald.gains)
        verdicts[candidate] = by_score._replace(p_value=p_value, drop=drop, gains=gains)

    # Together, they are worth what the deviance really fell by, less the part that needed none.
    fall = max(end.fall - own_step.drop, end.fall / 2)
    promised = sum(each.drop for each in verdicts.values())
    scale = min(fall / promised, _MOST_RESCALING) if promised else 0.0
    verdicts = {c: each._replace(gains=each.gains * scale) for c, each in verdicts.items()}
    width = sum(map(len, joint.columns))
    return Selection(verdicts, end.residuals, end.next_step.move, width, link_gain)
