"""Converts Nemotron folders that transformers itself saved, and compares with its own output.

With transformers installed, run `python -m recorded.check_transformers` in tests/.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers
from safetensors.torch import load_file

from families import FAMILIES
from parakeet_cpp import Model
from parakeet_cpp.convert import convert
from tiny import RATE, babble


def built(tiny, kind, folder):
    """Loading strictly shows that the tests' folders have transformers' own tensor names."""
    encoder = {
        "hidden_size": tiny.width,
        "intermediate_size": tiny.hidden,
        "num_attention_heads": tiny.attention_heads,
        "num_hidden_layers": tiny.layers,
        "num_mel_bins": tiny.mels,
        "subsampling_conv_channels": tiny.channels,
        "scale_input": tiny.xscaling,
        "attention_bias": tiny.biases,
        "convolution_bias": tiny.biases,
        "sliding_window": tiny.contexts[0][0] + 1,
        "default_num_lookahead_tokens": tiny.contexts[0][1],
    }
    blank, prompt = len(tiny.pieces), {"prompt_intermediate_size": 2 * tiny.width} if tiny.prompt else {}
    config = getattr(transformers, kind + "Config")(
        encoder_config=encoder,
        vocab_size=blank + 1,
        blank_token_id=blank,
        decoder_hidden_size=tiny.prediction,
        **prompt,
    )
    model = getattr(transformers, kind + "ForRNNT")(config).eval()
    model.load_state_dict(load_file(tiny.save_transformers(folder) / "model.safetensors"))
    vocabulary = tokenizers.models.BPE({piece: index for index, piece in enumerate(tiny.pieces)}, [])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(vocabulary))
    tokenizer.add_tokens(["<blank>"])
    extractor = transformers.NemotronAsrStreamingFeatureExtractor(feature_size=tiny.mels)
    rights = [right for _, right in tiny.contexts]
    return model, getattr(transformers, kind + "Processor")(extractor, tokenizer, supported_num_lookahead_tokens=rights)


@torch.no_grad()
def check(tiny, kind, folder):
    model, processor = built(tiny, kind, folder / "ours")
    model.save_pretrained(folder / "theirs")
    processor.save_pretrained(folder / "theirs")
    audio = babble(12.03)
    inputs = processor(audio, sampling_rate=RATE, return_tensors="pt")
    encoded = model.encoder(inputs["input_features"], inputs["attention_mask"]).last_hidden_state[0].numpy()
    blank = len(tiny.pieces)
    steps = model.generate(**inputs, decoder_start_token_id=blank, max_new_tokens=2000).sequences[0].tolist()
    ours = Model(convert(folder / "theirs", folder / "a.gguf", "f32"), device="cpu")
    error = np.linalg.norm(ours.embed(audio) - encoded) / np.linalg.norm(encoded)
    ids = [token.id for token in ours.transcribe(audio, single_pass=True).tokens]
    same = ids == [token for token in steps if token != blank]
    sys.stdout.write(f"{kind}: encoder's relative error {error:.1e}; the {len(ids)} tokens are the same: {same}\n")


if __name__ == "__main__":
    for name, kind in [("streaming", "NemotronAsrStreaming"), ("prompt", "Nemotron3_5Asr")]:
        with tempfile.TemporaryDirectory() as scratch:
            check(FAMILIES[name], kind, Path(scratch))
