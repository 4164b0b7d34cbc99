"""The sequences on which a given model is measured."""

import gzip
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import empirical
import spectral
from empirical._checkpoints.rows import NO_TARGET, model_rows
from spectral import InputError

CHAIN = torch.tensor([[0.1, 0.9, 0], [0, 0.5, 0.5], [0.6, 0.2, 0.2]])


class Markov(empirical.Model):
    """It predicts from the current token alone: by `CHAIN` if it has 3 ids, and otherwise evenly."""

    heads_by_layer = (1,)

    def __init__(self, vocabulary=3, context=6, **special_ids):
        self.vocabulary, self.context, self.special_ids = vocabulary, context, special_ids

    def forward(self, tokens, edit):
        return CHAIN.log()[tokens] if self.vocabulary == 3 else torch.zeros(*tokens.shape, self.vocabulary)


def everything(rows):
    """Return each row as its first token and its targets, in order."""
    tokens, targets = rows.draw(0, rows.count + 5)
    assert tokens.shape == targets.shape == (rows.count, rows.positions)
    assert tokens[:, 1:][targets[:, :-1] >= 0].equal(targets[:, :-1][targets[:, :-1] >= 0])
    return sorted([int(row[0]), *after[after >= 0].tolist()] for row, after in zip(tokens, targets, strict=True))


def kinds(rows):
    return [note.kind for note in rows.notes]


@pytest.mark.parametrize("shape", [(2, 6), (5, 3), (300, 6)])
def test_rows_that_fit_are_used_as_they_are(tmp_path, shape):
    array = np.random.default_rng(0).integers(0, 1000, shape)
    np.save(tmp_path / "rows.npy", array)
    for source in (array, torch.tensor(array), array.tolist(), tmp_path / "rows.npy"):
        rows = model_rows(Markov(1000), source)
        assert (everything(rows), rows.positions, kinds(rows)) == (sorted(array.tolist()), shape[1], [])


def test_rows_without_the_models_bos_get_it_only_on_request():
    array, model = np.random.default_rng(0).integers(0, 9, (50, 6)), Markov(10, bos=9)
    assert kinds(model_rows(model, array)) == ["rows_without_bos"]
    assert everything(model_rows(model, array, bos=9)) == sorted([9, *row] for row in array.tolist())
    array[:, 0] = 9
    for rows in (model_rows(model, array), model_rows(model, array, bos=9)):
        assert (everything(rows), rows.bos, kinds(rows)) == (sorted(array.tolist()), 9, [])


class Chain(Markov):
    """`CHAIN`, with spare ids that it never predicts. Only a model with BOS, id 3, knows how sequences go on."""

    def __init__(self, vocabulary, has_bos):
        super().__init__(vocabulary)
        self.table, self.has_bos = torch.full((vocabulary, vocabulary), 1e-6), has_bos
        self.table[:3, :3] += CHAIN
        self.table[3:, :3] += CHAIN.matrix_power(99)[0] if has_bos else CHAIN[0]

    def forward(self, tokens, edit):
        edit(0, torch.eye(tokens.shape[1]).expand(len(tokens), 1, -1, -1))
        is_lost = self.has_bos & (tokens[:, :1, None] != 3)
        return self.table[tokens].log() * torch.where(is_lost, 0.5, 1)


def chain_tokens(count):
    random, ids = np.random.default_rng(0), [1]
    for draw in random.random(count - 1):
        ids.append(int((CHAIN[ids[-1]].cumsum(0)[:2] < draw).sum()))
    return np.array(ids)


@pytest.mark.parametrize("has_bos", [False, True])
def test_a_rare_token_is_not_taken_for_bos(has_bos):
    model, ids = Chain(4, has_bos), chain_tokens(1800)
    for measured in (model, empirical.remove_heads(model, [(0, 0)])):
        assert model_rows(measured, ids).bos == (3 if has_bos else None)
    assert kinds(model_rows(model, ids.reshape(-1, 6))) == ["rows_without_bos"] * has_bos


@pytest.mark.parametrize("has_bos", [False, True])
def test_a_padded_vocabulary_has_bos_if_the_model_needs_it(has_bos):
    model, process = Chain(8, has_bos), CHAIN.double().numpy().round(3)
    assert model_rows(model, process).bos == (3 if has_bos else None)
    assert empirical.kl_to_bayes(model, process, sequences=256) < 1e-4
    assert model_rows(model, process, bos=None).bos is None
    assert empirical.kl_to_bayes(model, process, sequences=256, alphabet=[1, 0, 2]) > 1


def test_letters_have_the_ids_that_batches_gives_them(tmp_path):
    path = tmp_path / "letters.fasta"
    path.write_text(">read\nGATTCA\n" * 20)
    batch = next(empirical.batches(path, size=1, context=6))
    tokens, targets = model_rows(Markov(5, bos=4), path, bos=4).draw(0, 1)
    assert tokens.tolist() == batch.tokens.tolist() == [[4, 2, 0, 3, 3, 1]]
    assert targets.equal(batch.targets)
    with pytest.raises(InputError, match="not an id"):
        model_rows(Markov(9), path)


def test_padding_is_not_scored():
    for pad in (-100, 0):
        rows = model_rows(Markov(10, pad=0), np.array([[1, 2, 3, 4], [5, 6, pad, pad], [pad, 7, 8, 9]]))
        assert everything(rows) == [[1, 2, 3, 4], [5, 6], [7, 8, 9]]
        assert (rows.draw(0, 3)[1] == NO_TARGET).sum() == 6
        assert ("pad_left_out" in kinds(rows)) == (pad == 0)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.booleans())
def test_long_sequences_are_cut_into_rows_that_cross_no_end(lengths, has_bos):
    sequences = [list(range(100 * n + 1, 100 * n + 1 + length)) for n, length in enumerate([*lengths, 20])]
    expected = []
    for ids in sequences:
        if has_bos:
            expected += [[0, *ids[start : start + 6]] for start in range(0, max(len(ids) - 5, 1), 6)]
        elif len(ids) > 1:
            expected += [ids[start : start + 7] for start in range(0, max(len(ids) - 6, 1), 6)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("empirical._checkpoints.rows._PIECE", 16)
        model = Markov(1000, **{"bos": 0} if has_bos else {})
        assert everything(model_rows(model, sequences)) == sorted(expected)
        if has_bos:
            assert everything(model_rows(model, np.concatenate([[0, *ids] for ids in sequences]))) == sorted(expected)


def test_any_run_of_rows_is_a_fair_sample_of_a_sorted_file():
    rows = model_rows(Markov(1000), np.arange(1000).repeat(60))
    for first in (0, 500, 9000):
        assert float(rows.draw(first, 50)[0].float().mean()) == pytest.approx(500, abs=30)


def test_a_process_is_spelt_in_the_models_ids():
    process = spectral.mess3(0.1, 0.8)
    plain, shifted = (model_rows(model, process).draw(3, 20) for model in (Markov(3), Markov(4, bos=0)))
    assert (shifted[0][:, 0] == 0).all()
    assert {*plain[1].flatten().tolist()} == {*(shifted[1] - 1).flatten().tolist()} == {0, 1, 2}


def test_a_model_that_shows_no_limit_is_measured_on_a_short_context():
    assert [model_rows(Markov(context=None), context=context).positions for context in (None, 40)] == [10, 40]


def test_own_samples_follow_the_models_chain_from_its_stationary_state():
    rows, state = model_rows(Markov(), None, bos=None), torch.get_rng_state()
    tokens, targets = rows.draw(0, 4000)
    pairs = torch.bincount((3 * tokens + targets).flatten(), minlength=9).view(3, 3)
    torch.testing.assert_close(pairs / pairs.sum(1, keepdim=True), CHAIN, atol=0.02, rtol=0)
    assert not pairs[CHAIN == 0].any()
    torch.testing.assert_close(tokens[:, 0].bincount() / 4000, CHAIN.matrix_power(99)[0], atol=0.03, rtol=0)
    assert model_rows(Markov(), None, bos=None).draw(1000, 50)[0].equal(tokens[1000:1050])
    assert state.equal(torch.get_rng_state())


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (np.arange(1, 40), {}, "not an id from 0 to 9"),
        (np.ones((30, 3, 2), int), {}, "shape"),
        (np.arange(30) % 7, {"context": 7}, "context"),
        (np.arange(30) % 7, {"alphabet": [1, 2]}, "goes with a process"),
        (np.array([[1, -1], [2, -1], [3, -1]]), {}, "two tokens"),
        ("missing.npy", {}, "No such file"),
    ],
)
def test_wrong_data_are_named(source, options, cause):
    with pytest.raises(InputError, match=cause):
        model_rows(Markov(10), source, **options)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path):
    peaks = []
    for size in (1_000_000, 4_000_000):
        np.random.default_rng(0).integers(0, 1000, size, np.uint16).tofile(tmp_path / "train.bin")
        tracemalloc.start()
        assert model_rows(Markov(1000, 128), tmp_path / "train.bin").count == (size - 1) // 128
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.slow
@pytest.mark.parametrize("splitter", ["ByteLevel", "Metaspace"])
def test_text_has_the_ids_that_the_tokenizer_gives_to_the_whole(tmp_path, monkeypatch, splitter):
    import tokenizers
    import transformers

    words = np.random.default_rng(0).choice(["the", "head", "attends,", " naïve\n", "to", "it's", "42.\n\n"], 900)
    text, tokenizer = " ".join(words), tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = getattr(tokenizers.pre_tokenizers, splitter)()
    tokenizer.train_from_iterator([text], tokenizers.trainers.BpeTrainer(vocab_size=40, show_progress=False))
    model, ids = Markov(41, bos=40), tokenizer.encode(text).ids
    model.tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    expected = sorted([40, *ids[start : start + 6]] for start in range(0, len(ids) - 5, 6))
    monkeypatch.setattr("empirical._checkpoints.rows._PIECE", 150)
    saved = [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), gzip.compress(text.encode())]
    for content in saved:
        (tmp_path / "text").write_bytes(content)
        assert everything(model_rows(model, tmp_path / "text")) == expected
    (tmp_path / "text").write_text("4 2 " * 50)
    assert "numbers_as_text" in kinds(model_rows(model, tmp_path / "text"))
    assert everything(model_rows(model, spectral.Tokens(tmp_path / "text", split="words")))[0] == [40, *[4, 2] * 3]


@pytest.mark.slow
def test_a_model_that_was_trained_on_data_gets_the_ids_that_it_had_then(tmp_path, no_figures):
    data = np.random.default_rng(0).choice([7, 3, 5], 20_000, p=[0.6, 0.1, 0.3])
    settings = empirical.Settings(width=4, steps=2, context=4)
    trained = empirical.validate(data, settings, heads=[1], seeds=1, out=tmp_path)
    model = empirical.as_model(trained.runs[0].path)
    assert everything(model_rows(model, np.array([[3, 5, 3], [5, 5, 3]]))) == [[3, 1, 1, 2], [3, 2, 1, 2]]
    with pytest.raises(InputError, match="without the token '4'"):
        model_rows(model, np.array([3, 4, 5] * 9))
