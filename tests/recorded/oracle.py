"""Runs NeMo. Only the recording script and the benchmarks import this."""

import os
from unittest import mock

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", WANDB_MODE="disabled")
os.environ.pop("RANK", None)  # It turns NeMo's telemetry on.

import torch
from nemo.collections.asr.models import ASRModel
from nemo.collections.asr.parts.utils.streaming_utils import CacheAwareStreamingAudioBuffer
from nemo.utils import logging
from omegaconf import open_dict

logging.set_verbosity(logging.ERROR)
torch.set_grad_enabled(False)


def _confidences(logits):
    classes = logits.shape[-1]
    return (classes * logits.softmax(-1).max(-1).values - 1) / (classes - 1)


class Oracle:
    def __init__(self, path):
        self.model = ASRModel.restore_from(str(path), map_location="cpu").eval()
        self.model.preprocessor.featurizer.pad_to = 0
        self.has_prompt = hasattr(self.model, "prompt_kernel")

    def encode(self, audio):
        """Return the encoder's output as [frames, width]."""
        features, length = self.model.preprocessor(
            input_signal=torch.from_numpy(audio)[None], length=torch.tensor([len(audio)])
        )
        encoded, frames = self.model.encoder(audio_signal=features, length=length)
        return encoded[0, :, : frames[0]].T

    def transcribe(self, encoded, head, language="auto"):
        """Decode as `transcribe` does. Words are text, first frame and end frame."""
        model = self.model
        if self.has_prompt:
            model.set_inference_prompt(language)
            encoded = model._apply_prompt_to_encoded(encoded.T[None])[0].T  # noqa: SLF001
        is_second_head = head == "ctc" and hasattr(model, "joint")
        settings = model.cfg.aux_ctc.decoding if is_second_head else model.cfg.decoding
        with open_dict(settings):
            settings.compute_timestamps = True
        model.change_decoding_strategy(settings, verbose=False, **({"decoder_type": "ctc"} if is_second_head else {}))
        model.eval()
        length = torch.tensor([len(encoded)])
        if head == "ctc":
            logits = (model.ctc_decoder if is_second_head else model.decoder)(encoder_output=encoded.T[None])
            decoding = model.ctc_decoding if is_second_head else model.decoding
            (result,) = decoding.ctc_decoder_predictions_tensor(logits, length, return_hypotheses=True)
            tokens = self._ctc_tokens(logits[0])
        else:
            (result,) = model.decoding.rnnt_decoder_predictions_tensor(encoded.T[None], length, return_hypotheses=True)
            tokens = self._transducer_tokens(encoded, result.y_sequence, result.timestamp["timestep"])
        words = [
            [word["word"], int(word["start_offset"]), int(word["end_offset"])] for word in result.timestamp["word"]
        ]
        return {"text": result.text, "words": words, **tokens}

    def stream(self, audio, context, language="auto"):
        """Run `conformer_stream_step` over the audio, with the given left and right context."""
        model, usual = self.model, self.model.encoder.att_context_size
        model.encoder.set_default_att_context_size(list(context))
        with open_dict(model.cfg.decoding):
            model.cfg.decoding.compute_timestamps = False
        model.change_decoding_strategy(model.cfg.decoding, verbose=False)
        if self.has_prompt:
            model.set_inference_prompt(language)
        chunks = CacheAwareStreamingAudioBuffer(model)
        chunks.append_audio(audio)
        model.eval()
        attention, convolution, filled = model.encoder.get_initial_cache_state(batch_size=1)
        hypotheses, decode = None, model.decoding.rnnt_decoder_predictions_tensor
        with mock.patch.object(model.decoding, "rnnt_decoder_predictions_tensor", wraps=decode) as decoder:
            for features, length in chunks:
                _, _, attention, convolution, filled, hypotheses = model.conformer_stream_step(
                    features,
                    length,
                    attention,
                    convolution,
                    filled,
                    previous_hypotheses=hypotheses,
                    drop_extra_pre_encoded=model.encoder.streaming_cfg.drop_extra_pre_encoded if hypotheses else 0,
                )
        model.encoder.set_default_att_context_size(usual)
        encoded = torch.cat([call.kwargs["encoder_output"][0].T for call in decoder.call_args_list])
        return self._transducer_tokens(encoded, hypotheses[0].y_sequence, hypotheses[0].timestamp)

    def _transducer_tokens(self, encoded, ids, frames):
        ids, frames = torch.as_tensor(ids, dtype=torch.long), torch.as_tensor(frames, dtype=torch.long)
        predicted = self.model.decoder.predict(ids[None], add_sos=True)[0][0, :-1]
        logits = self.model.joint.joint(encoded[frames][:, None], predicted[:, None])[:, 0, 0]
        confidences = _confidences(logits[:, : self.model.decoder.blank_idx + 1])
        return {"ids": ids.tolist(), "frames": frames.tolist(), "confidences": confidences.tolist()}

    def _ctc_tokens(self, logits):
        ids, counts = logits.argmax(-1).unique_consecutive(return_counts=True)
        lowest = torch.stack([run.min() for run in _confidences(logits).split(counts.tolist())])
        kept = ids != logits.shape[-1] - 1
        return {"ids": ids[kept].tolist(), "confidences": lowest[kept].tolist()}
