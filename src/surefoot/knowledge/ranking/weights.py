"""What each kind of evidence counts for. The benchmark turns them off one at a time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    # These weigh a term, where a word of the question itself weighs 1.
    aside: float = 0.4
    pair: float = 0.2
    glossary: float = 0.6
    heading: float = 0.5
    # The share of a keyword score that comes from the passage's whole page.
    page: float = 0.3
    # Added to a keyword score, the best of which is 1.
    named_statement: float = 0.8
    implied_statement: float = 0.5
    vector: float = 0.15
    # This is added to `vector`, in full if the best passages hold none of the question's words.
    vector_for_unmatched: float = 1
    # These multiply the score.
    minor: float = 0.6
    repeated_page: float = 0.5
    other_company: float = 0.3
    other_period: float = 0.4


WEIGHTS = Weights()
