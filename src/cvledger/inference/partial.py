"""Tries that cover only part of the rows: made before the data changed, or stopped by a race.

Such a try competes on the rows that it has. On the others it borrows the predictions of a similar
try that covers them all, its donor. So its luck counts in proportion to the rows that it covers.
"""

import numpy as np

from cvledger.inference.rescoring import Rescored
from cvledger.inference.units import centred


def choose_donors(
    tries: Rescored, partial: np.ndarray, whole: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Return, for each of the `partial` tries, the likest of the `whole` tries of one search.

    That is its own search, if a race let some of it finish. Otherwise it is the search that holds
    the likest to the best partial try: as a rule, the first rerun after the data changed. Later
    searches would lend the luck that they have gathered on the other rows.
    """

    def likest(ours: np.ndarray, others: np.ndarray) -> np.ndarray:
        noise = centred(tries.inside[others])
        noise /= np.maximum(np.linalg.norm(noise, axis=1, keepdims=True), 1e-300)
        return others[(centred(tries.inside[ours]) @ noise.T).argmax(axis=1)]

    [rerun] = likest(partial[[tries.scores[partial].argmax()]], whole)
    search = np.where(np.isin(known[partial], known[whole]), known[partial], known[rerun])
    donors = np.empty_like(partial)
    for each in np.unique(search):
        donors[search == each] = likest(partial[search == each], whole[known[whole] == each])
    return donors


def completed(
    partial: Rescored, donors: Rescored, donors_there: Rescored, shares: list[np.ndarray]
) -> Rescored:
    """Return the donors' scores, plus what the partial tries gain on them on the rows `there`.

    `shares` holds the share of the rows that is covered: in all, inside and outside each draw.
    """
    overall, inside, outside = shares

    def mix(name: str, share: np.ndarray) -> np.ndarray:
        lead = getattr(partial, name) - getattr(donors_there, name)
        return getattr(donors, name) + np.nan_to_num(share * lead, posinf=0, neginf=0)

    return Rescored(
        mix("scores", overall), mix("inside", inside), mix("outside", outside), mix("bias", overall)
    )
