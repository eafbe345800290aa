"""Transcripts in the shapes of OpenAI's API."""

import json
import math
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel
from starlette.responses import JSONResponse, PlainTextResponse, Response

from parakeet_cpp import Token, Transcript, Word, _native

_LEAST_CONFIDENCE = 1e-6


class ReplyOptions(BaseModel):
    """The fields of a request that shape its reply."""

    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = ["segment"]
    include: list[Literal["logprobs", "subtitles"]] = []


def response(transcript: Transcript, warnings: list[str], fields: ReplyOptions) -> Response:
    """Return the whole answer to a request."""
    kind, headers = fields.response_format, {"Parakeet-Warnings": json.dumps(warnings)} if warnings else {}
    if kind == "text":
        return PlainTextResponse(transcript.text + "\n", headers=headers)
    if kind == "srt":
        return PlainTextResponse(transcript.to_srt(), headers=headers)
    if kind == "vtt":
        return PlainTextResponse(transcript.to_vtt(), headers=headers, media_type="text/vtt")
    body = summary(transcript, warnings, fields.include)
    body["usage"] = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    if kind == "verbose_json":
        body |= {"task": "transcribe", "language": transcript.language or "unknown", "duration": transcript.duration}
        if "segment" in fields.timestamp_granularities:
            body["segments"] = _segments(transcript)
        if "word" in fields.timestamp_granularities:
            body["words"] = timed(transcript.words)
    return JSONResponse(body, headers=headers)


def summary(transcript: Transcript, warnings: list[str], include: Collection[str]) -> dict[str, Any]:
    """Return what every reply in JSON ends with."""
    body: dict[str, Any] = {"text": transcript.text}
    if "logprobs" in include:
        body["logprobs"] = logprobs(transcript.tokens)
    if "subtitles" in include:
        body |= {"srt": transcript.to_srt(), "vtt": transcript.to_vtt()}
    return body | ({"warnings": warnings} if warnings else {})


def timed(words: Iterable[Word]) -> list[dict[str, Any]]:
    """Return words with their times."""
    return [{"word": word.text, "start": word.start, "end": word.end} for word in words]


def logprobs(tokens: Iterable[Token]) -> list[dict[str, Any]]:
    """Return tokens with the logarithms of their confidences."""
    return [{"token": token.text, "logprob": _logprob(token), "bytes": list(token.text.encode())} for token in tokens]


def _logprob(token: Token) -> float:
    return math.log(max(token.confidence, _LEAST_CONFIDENCE))


def _segments(transcript: Transcript) -> list[dict[str, Any]]:
    later_starts = [segment.start for segment in transcript.segments[1:]]
    groups: list[list[Token]] = [[] for _ in transcript.segments]
    owner, last = 0, ""
    for token in transcript.tokens:
        # A full stop goes with its word, though the next segment may start at its time.
        if token.text.startswith(" ") or (token.text[:1].isalnum() and not _native.separator(last, token.text)):
            owner = bisect_right(later_starts, token.start)
        groups[owner].append(token)
        last = token.text
    return [
        {
            "id": number,
            "seek": 0,
            "start": segment.start,
            "end": segment.end,
            "text": segment.text,
            "tokens": [token.id for token in tokens],
            "temperature": 0.0,
            "avg_logprob": fmean(map(_logprob, tokens)) if tokens else 0.0,
            "compression_ratio": len(segment.text.encode()) / len(zlib.compress(segment.text.encode())),
            "no_speech_prob": 0.0,
        }
        for number, (segment, tokens) in enumerate(zip(transcript.segments, groups, strict=True))
    ]
