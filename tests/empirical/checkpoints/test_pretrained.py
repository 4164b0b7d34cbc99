"""Hugging Face models, all tiny and random, so that nothing is downloaded."""

import json

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import empirical
from empirical._checkpoints.opening import as_model
from empirical._checkpoints.pretrained import HuggingFaceModel
from empirical._command.analyze import main
from empirical._data.sampling import held_out
from empirical._model.interface import Edit
from empirical._model.vocabulary import find_vocabulary
from spectral import FactoredProcess, InputError, mess3

pytestmark = pytest.mark.slow

WORDS = ["<unk>", "<s>", "x", "C", "B", "A", "y", "z"]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"max_position_embeddings": 20, "initializer_range": 0.4, "bos_token_id": 1, "eos_token_id": None}
FAMILIES = {
    "gpt2": {},
    "llama": {"intermediate_size": 6, "num_key_value_heads": 1, "head_dim": 6},
    "gpt_neox": {"intermediate_size": 6, "rotary_pct": 0.5},
    "gemma2": {"intermediate_size": 6, "num_key_value_heads": 1, "head_dim": 4},
    "mixtral": {"intermediate_size": 8, "num_key_value_heads": 1},
}
TOKENS = torch.randint(len(WORDS), (3, 7), generator=torch.Generator().manual_seed(0))


def tiny(family, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | FAMILIES[family] | changes)
    return transformers.AutoModelForCausalLM.from_config(config)


def saved(folder, family, adds_bos=False):
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    if adds_bos:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>", bos_token="<s>")
    wrapped.save_pretrained(folder)
    transformers.logging.disable_progress_bar()
    tiny(family).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neox"])
def test_the_adapter_gives_the_models_own_streams_and_logits(family):
    module = tiny(family).train()
    model = HuggingFaceModel(module)
    run = model.run(TOKENS)
    assert module.training  # Dropout was off only while it ran.
    own = module.eval()(TOKENS, output_hidden_states=True)
    torch.testing.assert_close(run.logits, own.logits)
    torch.testing.assert_close([run.embedding, run.layers[0].after_mlp], list(own.hidden_states[:2]))
    swapped = model.run(TOKENS, Edit(0, lambda stream: stream.flip(0)))
    torch.testing.assert_close(swapped.logits, own.logits.flip(0))


def test_the_untrained_control_does_not_depend_on_the_weights():
    changed = tiny("gpt2")
    torch.nn.init.zeros_(changed.transformer.wpe.weight)
    first, second = (HuggingFaceModel(module).untrained().run(TOKENS).logits for module in (tiny("gpt2"), changed))
    torch.testing.assert_close(first, second)


def test_a_heads_output_is_what_the_stream_loses_without_it():
    module = tiny("llama")
    before = HuggingFaceModel(module).run(TOKENS).layers[1]
    second_head = before.head_outputs()[:, :, 1]
    with torch.no_grad():
        module.model.layers[1].self_attn.o_proj.weight[:, 6:] = 0
    after = HuggingFaceModel(module).run(TOKENS).layers[1]
    torch.testing.assert_close(before.before_mlp - after.before_mlp, second_head)


@pytest.mark.parametrize(("family", "bos"), [("gpt2", None), ("llama", 1)])
def test_a_pretrained_model_is_scored_on_the_later_positions_over_its_alphabet(command, tmp_path, family, bos):
    folder = saved(tmp_path / "lm", family, adds_bos=bos is not None)
    result = command(main, folder, "--zeta", 0.7, "--sequences", 6, "--json", "--out", tmp_path / "report")
    answer = json.loads(result.out)
    assert (answer["in_context"], answer["bos"], answer["layers"], result.err) == (True, bos, 2, "")

    sequences = held_out(FactoredProcess([mess3(zeta=0.7)]), 20 + (bos is None), 6)
    ids = torch.tensor([5, 4, 3, 1])[sequences.tokens][:, -20:]
    predicted = tiny(family).eval()(ids).logits[..., [5, 4, 3]].detach().softmax(-1)
    exact = sequences.predictions[:, -20:]
    kl = (exact * (exact / predicted).log()).sum(-1).mean(0).numpy()
    np.testing.assert_allclose(answer["kl_by_position"], kl, atol=1e-5)
    assert answer["kl"] == pytest.approx(kl[8:].mean(), abs=1e-5)


def test_a_live_model_with_the_process_as_its_vocabulary_is_scored_at_all_positions():
    analysis = empirical.analyze(tiny("gpt2", vocab_size=4, bos_token_id=None, eos_token_id=None), [0.7], sequences=16)
    assert (analysis.in_context, analysis.bos, analysis.prediction.first_scored) == (False, 3, 0)
    with pytest.raises(InputError, match=r"no tokenizer.*--alphabet"):
        empirical.analyze(tiny("gpt2"), [0.7])


def test_the_special_ids_of_a_model_trained_on_the_process_are_those_of_its_config():
    model = HuggingFaceModel(tiny("gpt2", vocab_size=6, bos_token_id=1, eos_token_id=2, pad_token_id=0))
    vocabulary = find_vocabulary(model, 3)
    assert (vocabulary.ids, vocabulary.bos, vocabulary.eos, vocabulary.in_context) == ((3, 4, 5), 1, 2, False)
    assert find_vocabulary(model, 3, alphabet=[5, 4, 3]).bos == 1


def test_a_model_that_sees_later_tokens_is_refused():
    module = tiny("gpt2")
    module.transformer.drop.register_forward_hook(lambda _, inputs, output: output + output[:, -1:])
    with pytest.raises(InputError, match="sees later tokens"):
        HuggingFaceModel(module)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--alphabet", "A", "B", "x y"], "'x y' is 2 tokens"),
        (["--alphabet", "A", "B", "Q"], "'Q' is not a token"),
        (["--alphabet", "A", "B", "A"], "'A' twice"),
        (["--alphabet", "A", "B"], "has 2 entries, but the process has 3"),
        (["--bos", 5], "both BOS and a token"),
        (["--context", 21], "context"),
        (["--heads", 2], "its own config"),
    ],
)
def test_a_wrong_choice_is_named(refusal, tmp_path, words, cause):
    assert cause in refusal(main, saved(tmp_path, "gpt2"), "--zeta", 0.7, *words)


def test_a_model_that_cannot_be_fetched_is_named(refusal, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "'hf:nobody/no-model': it cannot be fetched" in refusal(main, "hf:nobody/no-model", "--zeta", 0.7)


@pytest.mark.parametrize(("change", "cause"), [({"vocab_size": 6}, "sizes"), ({"n_layer": 1}, "more layers")])
def test_a_config_of_other_sizes_is_named(tmp_path, change, cause):
    config = transformers.GPT2Config(vocab_size=5, n_embd=4, n_layer=2, n_head=1)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    config.update(change)
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=cause):
        empirical.as_model(tmp_path)


def test_a_models_own_code_is_never_run(refusal, tmp_path):
    config = json.loads((saved(tmp_path, "gpt2") / "config.json").read_text())
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": own}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "never run" in refusal(main, tmp_path, "--zeta", 0.7)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("with_head", [True, False])
def test_a_bare_state_dict_of_gpt2(tmp_path, with_head):
    module = tiny("gpt2").eval()
    torch.save((module if with_head else module.transformer).state_dict(), tmp_path / "gpt2.pt")
    torch.testing.assert_close(empirical.load_model(tmp_path / "gpt2.pt", heads=2)(TOKENS), module(TOKENS).logits)

    module = tiny("gpt2", activation_function="relu", layer_norm_epsilon=0.1, scale_attn_weights=False).eval()
    torch.save((module if with_head else module.transformer).state_dict(), tmp_path / "gpt2.pt")
    module.config.to_json_file(tmp_path / "config.json")
    torch.testing.assert_close(as_model(tmp_path / "gpt2.pt")(TOKENS), module(TOKENS).logits)


def test_the_weights_file_of_a_folder_opens_as_the_folder(tmp_path):
    assert as_model(saved(tmp_path, "llama") / "model.safetensors").tokenizer is not None


@pytest.mark.parametrize(("family", "text"), [("gemma3", "gemma3_text"), ("llava", "llama")])
def test_a_multimodal_model_is_measured_on_text(tmp_path, family, text):
    sizes = SIZES | FAMILIES["llama"] | {"model_type": text, "pad_token_id": 0}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"image_size": 8, "patch_size": 4}
    config = transformers.AutoConfig.for_model(family, text_config=sizes, vision_config=vision, mm_tokens_per_image=4)
    module = transformers.AutoModelForImageTextToText.from_config(config).eval()
    module.save_pretrained(tmp_path)
    for model in (as_model(module), as_model(tmp_path)):
        assert (model.heads_by_layer, model.context) == ((2, 2), 20)
        torch.testing.assert_close(model(TOKENS), module(input_ids=TOKENS).logits)


def test_a_revision_picks_a_checkpoint_of_the_hub(tmp_path, monkeypatch):
    """The Hub's cache is laid out by hand, and nothing is fetched."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (repository := tmp_path / "models--lab--lm").joinpath("refs").mkdir(parents=True)
    for revision, commit, family in (("main", "a" * 40, "gpt2"), ("step1000", "b" * 40, "gpt_neox")):
        (repository / "refs" / revision).write_text(commit)
        saved(repository / "snapshots" / commit, family, adds_bos=revision != "main")
    model = as_model("hf:lab/lm@step1000")
    torch.testing.assert_close(model(TOKENS), tiny("gpt_neox").eval()(TOKENS).logits)
    assert model.tokenizer.encode("A") == [1, 5]
    torch.testing.assert_close(as_model("hf:lab/lm")(TOKENS), tiny("gpt2").eval()(TOKENS).logits)
    with pytest.raises(InputError, match="revision"):
        as_model("hf:lab/lm@step7")


def test_a_large_model_gets_no_untrained_copy(monkeypatch):
    monkeypatch.setattr("empirical._model.torch_model.MAX_COPIED", 100)
    analysis = empirical.analyze(tiny("gpt2", vocab_size=4), [0.7], sequences=16)
    assert analysis.probes.controls.untrained is None


KERNEL = "nobody/no-kernel"


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"])
def test_a_kernel_that_a_config_names_is_not_fetched(tmp_path, monkeypatch, key):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    tiny("mixtral").save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {key: KERNEL, key.replace("attn", "experts"): KERNEL}))
    model = as_model(tmp_path)
    assert (model._module.config._attn_implementation, model._module.config._experts_implementation) == (
        "sdpa",
        "eager",
    )
    torch.testing.assert_close(model(TOKENS), tiny("mixtral").eval()(TOKENS).logits)


def test_quantised_weights_are_refused_before_their_kernels_are_fetched(tmp_path):
    config = json.loads((saved(tmp_path, "gpt2") / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": "eetq"}}))
    with pytest.raises(InputError, match="quantised"):
        as_model(tmp_path)


def test_a_soft_cap_on_the_scores_is_kept(tmp_path):
    module = tiny("gemma2", attn_logit_softcapping=0.01).eval()
    module.save_pretrained(tmp_path)
    module.set_attn_implementation("eager")
    torch.testing.assert_close(as_model(tmp_path)(TOKENS), module(TOKENS).logits)


def trained_on_mess3(family, ids, size):
    """Return a model with its class's default special ids, trained with these ids for the tokens and then BOS."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=size, max_position_embeddings=6, **sizes)
    module = transformers.AutoModelForCausalLM.from_config(config)
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    rows = torch.tensor(ids)[held_out(FactoredProcess([mess3(zeta=0.7)]), 6, 100 * 64).tokens]
    for batch in rows.split(64):
        optimiser.zero_grad()
        module(batch, labels=batch).loss.backward()
        optimiser.step()
    return module


@pytest.mark.parametrize(
    ("family", "ids", "size"),
    [
        ("llama", (0, 1, 2, 3), 4),
        ("llama", (0, 1, 2, 3), 5),
        ("llama", (0, 3, 4, 1), 5),  # Here the defaults are meant.
        ("llama", (0, 2, 3, 1), 4),
        ("gpt_neox", (0, 1, 2, 3), 5),
        ("olmo", (0, 1, 2, 3), 4),
    ],
)
def test_a_classs_default_ids_count_only_if_the_model_bears_them_out(tmp_path, family, ids, size):
    trained_on_mess3(family, ids, size).save_pretrained(tmp_path)
    vocabulary = find_vocabulary(as_model(tmp_path), 3)
    assert (*vocabulary.ids, vocabulary.bos) == ids


def test_a_tokenizer_bears_out_a_default_id(tmp_path):
    assert as_model(saved(tmp_path, "llama", adds_bos=True)).bos == 1
    assert as_model(tiny("llama")).bos is None
