"""Tiny models with random weights and a tokenizer of their own. Nothing is downloaded."""

from pathlib import Path

from blind_earth.spec.question import Question

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|{{ message.role }}|>{{ message.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|>\n\n{% endif %}"
)
COMMON = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    # Far above the usual 0.02, so that answers really differ from cell to cell.
    "initializer_range": 0.2,
}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
QWEN_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
# Windows and chunks are shorter than any prompt.
ARCHITECTURES = {
    "llama": {},
    "llama4_text": {
        **EXPERTS,
        "intermediate_size_mlp": 48,
        "attention_chunk_size": 12,
        "no_rope_layers": [1, 0],
    },
    "qwen2": {},
    "qwen3": {},
    "qwen3_moe": QWEN_EXPERTS,
    "mistral": {"sliding_window": 9},
    "mixtral": EXPERTS,
    "gemma2": {"sliding_window": 9, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 8},
    "gemma3_text": {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]},
    "gpt2": {},
    "gpt_oss": {**EXPERTS, "sliding_window": 9},
    "granitemoe": EXPERTS,
    "deepseek_v3": {
        "num_key_value_heads": 4,
        "head_dim": 4,
        "first_k_dense_replace": 1,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "n_group": 2,
        "topk_group": 1,
        "moe_intermediate_size": 16,
        "q_lora_rank": 12,
        "kv_lora_rank": 10,
        "qk_rope_head_dim": 4,
        "qk_nope_head_dim": 6,
        "v_head_dim": 8,
    },
    "bloom": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_next": {
        **QWEN_EXPERTS,
        "layer_types": ["linear_attention", "full_attention"],
        "shared_expert_intermediate_size": 16,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    },
}


def tiny_tokenizer(chat=True, more=()):
    """Byte-level, with a start token. It knows the default question's words, single digits, and
    the tokens in `more`.
    """
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    words = ["Land", "Water", "land", "water", " Land", " Water", "Answer", "Des", " S", " W"]
    bpe.train_from_iterator(
        [Question().render(1, 1), *words],
        trainers.BpeTrainer(
            special_tokens=["<s>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        ),
    )
    bpe.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    bpe.add_tokens(list(more))
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        bos_token="<s>",
        eos_token="<|end|>",
        chat_template=CHAT_TEMPLATE if chat else None,
    )


def tiny_model(
    folder, architecture="llama", seed=0, chat=True, stored="float32", more=(), **config
) -> Path:
    """Save a model that `hf:FOLDER` can run. `config` overrides its configuration."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from blind_earth.models.local.checkpoint import configure_libraries

    configure_libraries()
    tokenizer = tiny_tokenizer(chat, more)
    tokens = {"vocab_size": len(tokenizer) + 8, "bos_token_id": 0, "eos_token_id": 1}
    settings = {
        **COMMON,
        **tokens,
        "pad_token_id": 1,
        **ARCHITECTURES.get(architecture, {}),
        **config,
    }
    torch.manual_seed(seed)
    network = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings))
    network.to(getattr(torch, stored)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def favouring(folder, odds):
    """Raise the logits of some tokens of a tiny llama, and leave how they depend on the prompt."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network, tokenizer = (
        one.from_pretrained(folder) for one in (AutoModelForCausalLM, AutoTokenizer)
    )
    network.requires_grad_(False)
    # One unit is so large for every token that the norms turn it into a constant.
    network.model.embed_tokens.weight[:, 0] = 6
    for layer in network.model.layers:
        layer.self_attn.o_proj.weight[0] = layer.mlp.down_proj.weight[0] = 0
    network.lm_head.weight[:, 0] = 0
    for text, logit in odds.items():
        (token,) = tokenizer.encode(text, add_special_tokens=False)
        network.lm_head.weight[token, 0] = logit / 4
    network.save_pretrained(folder)
    return folder
