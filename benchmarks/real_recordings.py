"""Accuracy on speech as people record it, and on what is not speech. Choose on one half, and report the other."""

import argparse
from pathlib import Path

from halves import CAVEATS, HALVES, Half
from measures import FILE_PARTS, STREAM_PARTS
from parakeet_cpp import Model
from parakeet_cpp.models.sources import DEFAULT_MODEL
from takes import Material
from variants import ABLATIONS, Variant, parse_policy

PARTS = {part.__name__.replace("_", "-"): part for part in FILE_PARTS + STREAM_PARTS}


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--half", choices=HALVES, default="tune")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "files"], default=PARTS, help="`files` has no streams")
    parser.add_argument("--share", type=float, default=1, help="the fraction of the audio to use")
    parser.add_argument("--policy", nargs="+", action="extend", default=[], metavar="NAME=VALUE,...", help="more rows")
    parser.add_argument("--ablations", nargs="*", choices=ABLATIONS, help="a row for each of these, or for all")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if not 0 < arguments.share <= 1:
        parser.error("--share must be above 0 and at most 1")
    return arguments


def main() -> None:
    """Print a table for each part, with a row for each variant."""
    arguments = parse_arguments()
    ablations = [] if arguments.ablations is None else arguments.ablations or ABLATIONS
    policies = {"default": ""} | {text: text for text in arguments.policy} | {n: ABLATIONS[n] for n in ablations}
    model, known = Model(arguments.model, device=arguments.device), {}
    variants = {name: Variant(model, parse_policy(text), known) for name, text in policies.items()}
    for variant in variants.values():
        variant.transcribe([], stream=True)  # Refuses an unknown name before the long work starts.
    material = Material(Half(arguments.speech, arguments.half), arguments.share)
    print(f"The {arguments.half} half, with {arguments.share:.0%} of its audio.", *CAVEATS)
    for part_name, part in PARTS.items():
        if part_name in arguments.only or ("files" in arguments.only and part in FILE_PARTS):
            print(f"\n{part.__doc__}\n")
            for name, variant in variants.items():
                row = part(material, variant)
                if name == "default":
                    print("| Variant |", " | ".join(row), "|\n" + "|---" * (len(row) + 1) + "|")
                print(f"| {name} |", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
