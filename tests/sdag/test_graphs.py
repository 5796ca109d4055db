import graphlib
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jumar.adapters.routing.training import edge_loss
from jumar.engine.sdag.context import fit_texts, tokens_in
from jumar.engine.sdag.graph import Prediction, graph_of
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.subjects import SUBJECTS, merge_rounds, read_weights

NAMES = SUBJECTS[:7]
CHANCE = st.sampled_from([0.0, 0.5, 1.0, math.nan]) | st.floats(0, 1)
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def check_acyclic_with_one_sink(graph):
    feeds = {subject: [b for a, b in graph.edges if a == subject] for subject in graph.weights}
    assert set(graphlib.TopologicalSorter(feeds).static_order()) == set(graph.weights)
    assert [subject for subject, targets in feeds.items() if not targets] == [graph.sink]
    assert len(set(graph.edges)) == len(graph.edges)
    assert math.isclose(sum(graph.weights.values()), 1)


@quick
@given(arrays(float, (2, 1, 7), elements=CHANCE), arrays(float, (1, 7, 7), elements=CHANCE), st.booleans())
def test_any_prediction_decodes_to_an_acyclic_graph_with_one_sink(scores, edges, has_edges):
    graph = Prediction(NAMES, scores[0], *((scores[1], edges) if has_edges else ())).graph(0)
    assert 1 <= len(graph.weights) <= 5
    check_acyclic_with_one_sink(graph)
    check_acyclic_with_one_sink(full := graph.fully_connected())
    assert len(full.edges) == math.comb(len(graph.weights), 2)


@quick
@given(st.dictionaries(st.sampled_from(NAMES), st.sampled_from([0.1, 0.2, 0.4]) | st.floats(0.01, 1), min_size=1))
def test_any_label_gives_an_acyclic_graph_with_one_sink(weights):
    check_acyclic_with_one_sink(graph_of(weights))


@pytest.mark.parametrize(
    ("weights", "edges"),
    [
        ({"P": 0.5, "M": 0.3, "C": 0.2}, {"MP", "CP"}),
        ({"P": 0.4, "M": 0.4, "C": 0.2}, {"CP", "CM", "MP"}),
        ({"P": 0.5, "M": 0.5}, {"MP"}),
    ],
)
def test_supporting_subjects_feed_dominant_ones(weights, edges):
    assert set(map("".join, graph_of(weights).edges)) == edges


def test_only_pairs_of_two_irrelevant_subjects_are_left_out_of_the_loss():
    logits = torch.arange(9.0).reshape(1, 3, 3)
    edges = torch.zeros(1, 3, 3, dtype=torch.bool)
    edges[0, 1, 0] = True
    by_hand = np.log1p(np.exp([1.0, 2.0, -3.0, 6.0])).mean()
    assert edge_loss(logits, torch.tensor([[True, False, False]]), edges).item() == pytest.approx(by_hand)


def test_a_subject_survives_only_if_every_round_names_it():
    rounds = [
        {"Math": 0.5, "Physics": 0.3, "Law": 0.15, "Health": 0.05},
        {"Math": 0.7, "Physics": 0.25, "Health": 0.05},
        {"Math": 0.6, "Physics": 0.35, "Health": 0.05},
    ]
    assert merge_rounds(rounds) == pytest.approx({"Math": 2 / 3, "Physics": 1 / 3})
    assert merge_rounds([{"Math": 1.0}, {"Law": 1.0}, {"Law": 1.0}]) == {"Law": 1.0}
    assert merge_rounds([{}, {}]) == {}


@pytest.mark.parametrize(
    "text",
    [
        '{"Computer Science": 0.75, "Math": 0.25, "Cookery": 1}',
        "```json\n{'computer_science': '0.75', 'MATH': .25}\n```",
        "- **Computer Science**: 75%\n- Math (25%)",
    ],
)
def test_weights_are_read_however_a_model_writes_them(text):
    assert read_weights(text, SUBJECTS) == {"Computer Science": 0.75, "Math": 0.25}


@quick
@given(
    st.lists(st.text(max_size=20).flatmap(lambda text: st.sampled_from([text, text * 40])), max_size=5),
    st.integers(-5, 400),
)
def test_texts_are_fitted_to_the_room_and_left_whole_if_they_fit(texts, room):
    fitted = fit_texts(texts, room)
    assert sum(map(tokens_in, fitted)) <= max(room, 0)
    assert fitted == texts or sum(map(tokens_in, texts)) > room


def test_options_are_found_in_a_typed_question():
    assert Question.typed("Which?\nA) one\n(B) two\nC. three").options == ("one", "two", "three")
    assert Question.typed("Q: who wrote it?\nA: nobody knows").scorer == "exact"
