"""Models as their makers really publish them: inside others, and with parts in odd places."""

import base64
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model

from blind_earth import open_map
from blind_earth.errors import ModelError
from blind_earth.models.local.prompts import Prompts
from blind_earth.spec.question import Question
from tests.support.plain import Asked, Plain, close, edit
from tests.support.tiny import ARCHITECTURES, CHAT_TEMPLATE, COMMON, tiny_model, tiny_tokenizer

VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
VISION |= {"num_attention_heads": 2, "image_size": 28, "patch_size": 14}


def tokens(asked):
    tokenizer = asked.model.checkpoint(asked.method, asked.pins).tokenizer()
    return tokenizer.convert_ids_to_tokens(
        Prompts(tokenizer, asked.pins.question).tokens([(1, 2, "")])[0]
    )


@pytest.mark.parametrize(
    ("family", "text", "vision"),
    [
        ("mistral3", "mistral", {"model_type": "pixtral", "head_dim": 8}),
        ("llava", "llama", {"model_type": "clip_vision_model"}),
        ("gemma3", "gemma3_text", {}),
        ("llama4", "llama4_text", {"vision_output_dim": 16, "projector_input_dim": 16}),
    ],
)
def test_the_text_model_inside_a_multimodal_one_matches_a_plain_pass(
    family, text, vision, tmp_path, large
):
    tokenizer = tiny_tokenizer()
    settings = {**COMMON, **ARCHITECTURES[text], "model_type": text, "vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(
        family, text_config=settings, vision_config=VISION | vision, initializer_range=0.2
    )
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    outcome = Asked.of(tmp_path).ask()
    close(outcome, Plain(tmp_path, "AutoModelForImageTextToText").logprobs())
    assert not outcome.notes


@pytest.mark.parametrize("name", ["chat_template.json", "processor_config.json"])
def test_a_processors_chat_template_is_used(name, tmp_path):
    folder = tiny_model(tmp_path / "bare", chat=False)
    (folder / name).write_text(json.dumps({"chat_template": CHAT_TEMPLATE}))
    asked = Asked.of(folder)
    assert asked.pins.question.form == "chat"
    close(asked.ask(), Plain(tiny_model(tmp_path / "usual")).logprobs())


def test_mistrals_own_tokenizer_file_is_enough_for_the_chat_form(tmp_path):
    for file in tiny_model(tmp_path, "mistral", chat=False).glob("tokenizer*"):
        file.unlink()
    special = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"]
    special.append("<pad>")
    sizes = {"default_vocab_size": 256 + len(special), "default_num_special_tokens": len(special)}
    tekken = {
        "config": {"pattern": ".", "version": "v7", **sizes},
        "vocab": [
            {"rank": n, "token_bytes": base64.b64encode(bytes([n])).decode()} for n in range(256)
        ],
        "special_tokens": [
            {"rank": n, "token_str": text, "is_control": True} for n, text in enumerate(special)
        ],
    }
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))
    asked = Asked.of(tmp_path, Question(system="Hi", prompt="{lat}{lon}"))
    found = tokens(asked)
    assert found[:6] == ["<s>", "[SYSTEM_PROMPT]", "H", "i", "[/SYSTEM_PROMPT]", "[INST]"]
    assert found[-1] == "[/INST]"
    assert asked.ask().answers.answered.all()
    assert tokens(Asked.of(tmp_path, Question(form="completion")))[0] == "<s>"


def test_a_mistral_tokenizer_with_the_wrong_pattern_is_repaired(tmp_path):
    folder = tiny_model(tmp_path, "mistral")
    # transformers looks only at large vocabularies, which an old version of it saved.
    saved = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = saved["model"]["vocab"]
    vocabulary |= {f"x{n}": n for n in range(len(vocabulary), 100_100)}
    split = {"type": "Split", "pattern": {"Regex": "."}, "behavior": "Isolated", "invert": False}
    steps = [split, saved["pre_tokenizer"] | {"use_regex": False}]
    saved["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    (folder / "tokenizer.json").write_text(json.dumps(saved))
    edit(folder / "config.json", transformers_version="4.50.0")
    asked = Asked.of(folder)
    assert "Ġlocation" in tokens(asked)
    with pytest.raises(ModelError, match=r"splits text.*--edition"):
        asked.as_first_released().ask()


@pytest.mark.parametrize(
    ("architecture", "settings", "wanted"),
    [("gemma2", {}, True), ("llama", {"add_bos_token": True}, True), ("qwen2", {}, False)],
)
def test_a_start_token_that_the_tokenizer_forgets_is_added(
    architecture, settings, wanted, tmp_path
):
    folder = tiny_model(tmp_path, architecture, chat=False)
    with_start = Plain(folder).logprobs(question=Question(form="completion"))
    edit(folder / "tokenizer.json", post_processor=None)
    edit(folder / "tokenizer_config.json", **settings)
    asked = Asked.of(folder)
    assert (tokens(asked)[0] == "<s>") == wanted
    if wanted:
        close(asked.ask(), with_start)
        with pytest.raises(ModelError, match=r"without the start token.*--edition"):
            asked.as_first_released().ask()
    else:
        assert asked.as_first_released().ask().answers.answered.all()


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["q_proj", "down_proj"]},
        {"target_modules": ["q_proj", "embed_tokens", "lm_head"]},
        {"target_modules": ["q_proj"], "modules_to_save": ["embed_tokens", "lm_head"]},
        {"target_modules": ["v_proj"], "use_dora": True},
    ],
    ids=["plain", "on embeddings", "whole modules", "DoRA"],
)
@pytest.mark.parametrize("added", [0, 20])
@pytest.mark.filterwarnings("ignore")
def test_an_adapter_matches_a_plain_pass(added, options, tied, tmp_path, large):
    folder, adapter = tiny_model(tmp_path / "m", tie_word_embeddings=tied), tmp_path / "adapter"
    plain = Plain(folder)
    bare = plain.logprobs()
    if added:
        plain.tokenizer.add_tokens([f"<new{n}>" for n in range(added)])
        plain.network.resize_token_embeddings(len(plain.tokenizer), mean_resizing=False)
        plain.tokenizer.save_pretrained(adapter)
    config = LoraConfig(r=2, init_lora_weights=False, **options)
    plain.network = get_peft_model(plain.network, config).requires_grad_(False).eval()
    plain.network.save_pretrained(adapter, save_embedding_layers=bool(added))
    outcome = Asked.of(folder, adapter=str(adapter)).ask()
    close(outcome, plain.logprobs())
    assert np.abs(outcome.answers.logprobs - bare).max() > 0.01
    assert not outcome.notes


@pytest.mark.parametrize("start", ["pissa", "olora"])
@pytest.mark.filterwarnings("ignore")
def test_an_adapter_that_changes_the_weights_as_it_loads_matches_a_plain_pass(
    start, llama, tmp_path, large
):
    plain = Plain(llama)
    config = LoraConfig(r=2, target_modules=["q_proj", "up_proj"], init_lora_weights=start)
    plain.network = get_peft_model(plain.network, config).requires_grad_(False)
    plain.network.save_pretrained(tmp_path)
    close(Asked.of(llama, adapter=str(tmp_path)).ask(), plain.logprobs())


@pytest.mark.filterwarnings("ignore")
def test_a_method_pinned_with_its_adapter_merged_gets_no_more_cells(tmp_path):
    folder, adapter = tiny_model(tmp_path / "m", tie_word_embeddings=True), tmp_path / "adapter"
    plain = Plain(folder)
    config = LoraConfig(r=2, target_modules=["lm_head"], init_lora_weights=False)
    plain.network = get_peft_model(plain.network, config).requires_grad_(False)
    plain.network.save_pretrained(adapter)
    unmerged, plain.network = plain.logprobs(), plain.network.merge_and_unload()
    assert np.abs(unmerged - plain.logprobs()).max() > 0.01
    new = Asked.of(folder, adapter=str(adapter))
    close(new.ask(), unmerged)
    with pytest.raises(ModelError, match=r"adapter merged.*--edition"):
        new.as_first_released().ask()


def test_a_map_with_outdated_pins_is_rebuilt_but_not_continued(cli, client, tmp_path):
    model = f"hf:{tiny_model(tmp_path / 'm')}"
    command = "draw", model, "--dtype", "bfloat16", "--step", 90, "--no-prefect", "--no-report"
    assert cli(*command, "--name", "m").status == 0
    with closing(sqlite3.connect("atlas/answers.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE methods SET pins = json_remove(pins, '$.details.arithmetic')")
        ledger.execute("DELETE FROM answers WHERE lat < 0")
    (path := tmp_path / "atlas/maps/m.tif").unlink()
    refused = cli(*command, "--name", "m")
    assert (refused.status, "--edition" in refused.err) == (3, True)
    assert open_map(path).probability.notnull().sum() == 4
    assert "8 of 8 cells" in cli(*command, "--edition", "new").out
