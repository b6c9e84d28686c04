"""Each clause is one requirement, with its level in the sentence."""

import re

from woollama_conformance.contract import CLAUSES

MOST_WORDS = 70


def prose(clause):
    return re.sub(r"`[^`]*`", "code", clause.text)


def test_a_clause_has_its_level_word_once_and_no_other():
    wrong = [
        id for id, clause in CLAUSES.items() if re.findall("MUST|SHOULD", prose(clause)) != [clause.level]
    ]

    assert not wrong, " ".join(wrong)


def test_a_clause_hides_no_second_requirement_in_lower_case():
    wrong = [id for id, clause in CLAUSES.items() if re.search(r"\b(must|should|shall)\b", prose(clause))]

    assert not wrong, " ".join(wrong)


def test_a_clause_is_short_enough_to_be_one_requirement():
    wrong = [id for id, clause in CLAUSES.items() if len(prose(clause).split()) > MOST_WORDS]

    assert not wrong, " ".join(wrong)
