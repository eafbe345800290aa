"""NeMo's computation in plain NumPy and double precision. It shares no code with the package."""

from typing import NamedTuple

import numpy as np


class Emission(NamedTuple):
    id: int
    frame: int
    frames: int
    confidence: float


def mel_filters(mels):
    def to_hertz(mel):
        return mel * 200 / 3 if mel < 15 else 1000 * 6.4 ** ((mel - 15) / 27)

    edges = np.array([to_hertz(mel) for mel in np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), mels + 2)])[:, None]
    low, middle, high, hertz = edges[:-2], edges[1:-1], edges[2:], np.arange(257) * 16000 / 512
    return (
        np.maximum(0, np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))) * 2 / (high - low)
    )


def features(weights, audio):
    audio = audio.astype(np.float64)
    padded = np.pad(np.append(audio[0], audio[1:] - 0.97 * audio[:-1]), 256)
    frames = np.array([padded[160 * index :][:512] for index in range(len(audio) // 160)])
    power = np.abs(np.fft.rfft(frames * np.pad(weights["preprocessor.featurizer.window"], 56))) ** 2
    logs = np.log(power @ weights["preprocessor.featurizer.fb"][0].T + 2.0**-24)
    return (logs - logs.mean(0)) / ((logs.std(0, ddof=1) if len(logs) > 1 else 0) + 1e-5)


def _sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def _softmax(x):
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


class _Layers:
    def __init__(self, weights, prefix=""):
        self.weights, self.prefix = weights, prefix

    def __getitem__(self, name):
        return self.weights[self.prefix + name]

    def bias(self, name):
        return self.weights.get(f"{self.prefix}{name}.bias", 0)

    def linear(self, name, x):
        matrix = self[name + ".weight"]
        return x @ matrix.reshape(len(matrix), -1).T + self.bias(name)

    def norm(self, name, x, mean=None, variance=None):
        if mean is None:
            mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
        return (x - mean) / np.sqrt(variance + 1e-5) * self[name + ".weight"] + self.bias(name)

    def halve(self, name, x):
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
        return (patches[::2, ::2] * self[name + ".weight"][:, 0]).sum((-2, -1)) + self.bias(name)

    def feed_forward(self, name, x):
        hidden = self.linear(name + ".linear1", self.norm("norm_" + name, x))
        return self.linear(name + ".linear2", hidden * _sigmoid(hidden)) / 2

    def attention(self, x, heads, context):
        length, width = x.shape
        angles = np.arange(1 - length, length)[:, None] * 10000.0 ** (-np.arange(0, width, 2) / width)
        sinusoids = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, width)
        q, k, v, p = (
            self.linear("self_attn.linear_" + name, rows).reshape(len(rows), heads, -1).swapaxes(0, 1)
            for name, rows in [("q", x), ("k", x), ("v", x), ("pos", sinusoids)]
        )
        distance = np.subtract.outer(np.arange(length), np.arange(length))
        by_distance = (q + self["self_attn.pos_bias_v"][:, None]) @ p.swapaxes(1, 2)
        scores = (q + self["self_attn.pos_bias_u"][:, None]) @ k.swapaxes(1, 2)
        scores += np.take_along_axis(by_distance, distance[None] + length - 1, 2)
        scores[:, abs(distance) > (context or length)] = -np.inf
        mixed = _softmax(scores / np.sqrt(width // heads)) @ v
        return self.linear("self_attn.linear_out", mixed.swapaxes(0, 1).reshape(length, width))

    def convolution(self, x):
        values, gates = np.split(self.linear("conv.pointwise_conv1", x), 2, -1)
        taps = self["conv.depthwise_conv.weight"][:, 0].T
        padded = np.pad(values * _sigmoid(gates), [(len(taps) // 2,) * 2, (0, 0)])
        x = sum(padded[index : index + len(x)] * tap for index, tap in enumerate(taps)) + self.bias(
            "conv.depthwise_conv"
        )
        x = self.norm("conv.batch_norm", x, self["conv.batch_norm.running_mean"], self["conv.batch_norm.running_var"])
        return self.linear("conv.pointwise_conv2", x * _sigmoid(x))


def encode(model, audio, context=None, weights=None):
    weights = weights or model.weights
    subsampler = _Layers(weights, "encoder.pre_encode.")
    x = np.maximum(0, subsampler.halve("conv.0", features(weights, audio)[:, :, None]))
    for stage in range(1, round(np.log2(model.factor))):
        x = np.maximum(0, subsampler.linear(f"conv.{3 * stage}", subsampler.halve(f"conv.{3 * stage - 1}", x)))
    x = subsampler.linear("out", x.swapaxes(1, 2).reshape(len(x), -1)) * (np.sqrt(model.width) if model.xscaling else 1)
    for index in range(model.layers):
        layer = _Layers(weights, f"encoder.layers.{index}.")
        x = x + layer.feed_forward("feed_forward1", x)
        x = x + layer.attention(layer.norm("norm_self_att", x), model.attention_heads, context)
        x = x + layer.convolution(layer.norm("norm_conv", x))
        x = layer.norm("norm_out", x + layer.feed_forward("feed_forward2", x))
    return x


def _best(logits):
    return int(logits.argmax()), (len(logits) * _softmax(logits).max() - 1) / (len(logits) - 1)


def decode_ctc(model, encoded):
    logits = _Layers(model.weights).linear(model.ctc_name, encoded)
    emissions, previous = [], None
    for frame, (token, confidence) in enumerate(map(_best, logits)):
        if token == previous != logits.shape[1] - 1:
            last = emissions[-1]
            emissions[-1] = Emission(token, last.frame, last.frames + 1, min(last.confidence, confidence))
        elif token != logits.shape[1] - 1:
            emissions.append(Emission(token, frame, 1, confidence))
        previous = token
    return emissions


def decode_transducer(model, encoded):
    joint, lstm = _Layers(model.weights, "joint."), _Layers(model.weights, "decoder.prediction.dec_rnn.lstm.")
    embedding = model.weights["decoder.prediction.embed.weight"]
    blank = len(embedding) - 1
    hidden, cells = np.zeros((2, 2, model.prediction))

    def predict(token):
        x = embedding[token]
        for n in range(2):
            gates = lstm[f"weight_ih_l{n}"] @ x + lstm[f"weight_hh_l{n}"] @ hidden[n]
            enter, keep, cell, leave = np.split(gates + lstm[f"bias_ih_l{n}"] + lstm[f"bias_hh_l{n}"], 4)
            cells[n] = _sigmoid(keep) * cells[n] + _sigmoid(enter) * np.tanh(cell)
            x = hidden[n] = _sigmoid(leave) * np.tanh(cells[n])
        return joint.linear("pred", x)

    predicted, emissions, frame = predict(blank), [], 0
    while frame < len(encoded):
        logits = joint.linear("joint_net.2", np.maximum(0, joint.linear("enc", encoded[frame]) + predicted))
        token, confidence = _best(logits[: blank + 1])
        jump = model.durations[logits[blank + 1 :].argmax()] if model.durations else 0
        if token != blank:
            emissions.append(Emission(token, frame, jump if model.durations else 1, confidence))
            predicted = predict(token)
        if token == blank or sum(emission.frame == frame for emission in emissions) == 10:
            jump = max(jump, 1)
        frame += jump
    return emissions
