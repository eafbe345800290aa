"""Records NeMo 3.0's results for the small models. With NeMo installed, run `python -m recorded.record` in tests/."""

import json
import tempfile
from pathlib import Path

from families import FAMILIES, recorded_audio, sketch, streamed_audio
from recorded.oracle import Oracle


def results_of(name, oracle):
    family = FAMILIES[name]
    encoded = oracle.encode(recorded_audio(name))
    results = {"encoder": {"sketch": sketch(encoded.numpy()).tolist()}}
    results |= {head: oracle.transcribe(encoded, head) for head in family.heads}
    if family.prompt:
        results["de-DE"] = oracle.transcribe(encoded, "rnnt", "de-DE")
    for left, right in family.contexts:
        results[f"stream {right}"] = oracle.stream(streamed_audio(right), (left, right), "de-DE")
    return results


def main():
    for name, family in FAMILIES.items():
        with tempfile.TemporaryDirectory() as folder:
            results = results_of(name, Oracle(family.save_nemo(Path(folder, "tiny.nemo"))))
        rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 5))
        rows = [f'"{key}":{json.dumps(part, ensure_ascii=False, separators=",:")}' for key, part in rounded.items()]
        Path(__file__).with_name(f"{name}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
