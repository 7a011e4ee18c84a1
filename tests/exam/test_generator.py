import hashlib
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from sklearn.metrics import roc_auc_score

from pipelines.exam.generator import TEMPLATES, VERSION, generate

FAMILIES = {
    "sum_even": "off_by_one predicate_inversion",
    "clamp": "boundary_swap comparison_weakening",
    "rotate_left": "off_by_one boundary_swap",
    "median3": "wrong_selection missing_tie_check",
    "count_vowels": "case_handling predicate_inversion",
    "unique_sorted": "missing_dedup case_handling",
    "find_first_gt": "off_by_one predicate_inversion comparison_weakening",
    "majority_vote": "comparison_weakening missing_tie_check silent_error_masking",
    "parse_int_list": "off_by_one silent_error_masking",
    "second_largest": "wrong_selection missing_dedup",
}
PAIRS = {(template, family) for template, families in FAMILIES.items() for family in families.split()}


def pair(example):
    return example.template_id, example.fault_family


def test_a_seed_gives_the_same_bytes_for_as_long_as_the_version_stands(bandwatch):
    def digest(seed):
        bandwatch("exam", "generate", "--count", 440, "--seed", seed, "--out", "exam.jsonl")
        return hashlib.sha256(Path("exam.jsonl").read_bytes()).hexdigest()[:16]

    assert (VERSION, digest(1)) == (1, "cfeaf4741c0dbf6b")
    assert digest(-1) != digest(1)


def test_the_pairs_are_cycled_evenly_and_then_shuffled():
    examples = generate(50, seed=3)
    counts = Counter(map(pair, examples))
    assert set(counts) == PAIRS
    assert Counter(counts.values()) == {2: 16, 3: 6}
    assert [example.index for example in examples] != list(range(50))


def test_categories():
    assert Counter(example.fault_category for example in generate(22, seed=0)) == {
        "structural": 7, "semantic": 4, "boundary": 5, "type/contract": 6,
    }  # fmt: skip


def test_every_correct_example_passes_every_fault_is_caught_and_some_slip_past(labelled):
    faulty = [example for example in labelled if not example.declared_correct]
    assert len(faulty) == len(labelled) / 2
    assert all(example.passed for example in labelled if example.declared_correct)
    assert {pair(example) for example in faulty if not example.passed} == PAIRS
    assert 0.1 < sum(example.passed for example in faulty) / len(faulty) < 0.4
    assert not any(example.stopped for example in labelled)


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.id)
def test_each_form_is_right_and_each_of_its_faults_is_wrong(template):
    rng = Random(0)
    inputs = [template.draw(rng) for _ in range(300)]

    def results(function):
        for arguments in inputs:
            try:
                yield function(*arguments)
            except ValueError:
                yield ValueError

    def run(form, fault=None):
        scope = {}
        exec(template.write_function(form, fault).replace("$", ""), scope)
        return list(results(scope["f"]))

    expected = list(results(template.solve))
    for form in template.forms:
        assert run(form) == expected
        for family in template.families:
            assert run(form, family) != expected, family


def test_length_does_not_predict_the_label(labelled):
    lengths = [len(example.code) for example in labelled]
    assert 380 <= min(lengths) < max(lengths) <= 480
    # Two standard errors of the AUC at this size.
    assert roc_auc_score([example.passed for example in labelled], lengths) == pytest.approx(0.5, abs=0.052)


def test_nothing_held_out_is_in_training_and_each_split_differs_in_one_respect(labelled):
    def seen(split, field):
        return {getattr(example, field) for example in labelled if example.split == split}

    templates, families = seen("train", "template_id"), seen("train", "fault_family")
    assert seen("held_out_template", "template_id") == set(FAMILIES) - templates != set()
    assert seen("held_out_template", "fault_family") <= families
    assert seen("held_out_family", "fault_family") == {family for _, family in PAIRS} - families != set()
    assert seen("held_out_family", "template_id") <= templates
    assert (seen("iid", "template_id"), seen("iid", "fault_family")) == (templates, families)
    assert len({example.id for example in labelled}) == len({e.code for e in labelled}) == len(labelled)
