"""Models of the hub's kinds that are small enough to be made on the spot. Each is a folder."""

import string


def tiny_siglip(folder):
    """Its weights are random, and it reads a letter at a time."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models

    letters = {letter: n for n, letter in enumerate(["<pad>", "<unk>", *string.printable])}
    size = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    size["num_hidden_layers"] = 1
    text = size | {"vocab_size": len(letters), "bos_token_id": None, "eos_token_id": None}
    config = transformers.SiglipConfig(
        text_config=text, vision_config=size | {"image_size": 32, "patch_size": 8}
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE(letters, [], unk_token="<unk>"))
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")
    wrapped.save_pretrained(folder)
    return folder


def tiny_classifier(folder, **config):
    """Its weights are random. Its classes are "safe", "rude" and "worse"."""
    import torch
    import transformers

    size = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    labels = dict(enumerate(["safe", "rude", "worse"]))
    torch.manual_seed(0)
    config = transformers.ResNetConfig(id2label=labels, **size, **config)
    transformers.ResNetForImageClassification(config).save_pretrained(folder)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder)
    return folder
