"""The speech folder in two halves, one to tune on and one to report, which share no speaker and no piece of music."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path

from corpus import Clip, read_set

HALVES = ("tune", "report")
LACKED_BY_V3 = ("ja", "zh")
CAVEATS = (
    "The song has one singer, so it is split by time.",
    "FLEURS names no speakers, so it is split by language. French is needed in both halves, and is split by time.",
    "Conversations name their speakers only within a recording, so they are split by recording.",
)


def by_group[Item](items: Sequence[Item], group: Callable[[Item], object], half: str) -> list[Item]:
    """Give whole groups to the halves in turn, the largest first, and keep the order of the items."""
    sizes = Counter(map(group, items))
    ranked = sorted(sizes, key=lambda name: (-sizes[name], str(name)))
    chosen = ranked[HALVES.index(half) :: 2]
    return [item for item in items if group(item) in chosen]


def by_time[Item](items: Sequence[Item], half: str) -> Sequence[Item]:
    """Tune on the earlier items, and report the later ones."""
    middle = len(items) // 2
    return (items[:middle], items[middle:])[HALVES.index(half)]


class Half:
    """The recordings of one half. None is read until its samples are used."""

    def __init__(self, speech: Path, name: str) -> None:
        self.speech, self.name = speech, name

    def clips(self, name: str) -> list[Clip]:
        """List a set's clips in manifest order."""
        clips = read_set(self.speech, name)
        if name != "fleurs":
            return by_group(clips, attrgetter("speaker"), self.name)
        french = [clip for clip in clips if clip.language == "fr"]
        others = [clip for clip in clips if clip.language != "fr"]
        return [*by_group(others, attrgetter("language"), self.name), *by_time(french, self.name)]

    def whole_files(self) -> list[Clip]:
        """List the long recordings. Those that were joined from FLEURS follow its clips of their language."""
        files = read_set(self.speech, "longform") + read_set(self.speech, "film")
        joined = [file for file in files if file.path.name.startswith("fleurs")]
        languages = {clip.language for clip in self.clips("fleurs")}
        others = by_group([file for file in files if file not in joined], attrgetter("path"), self.name)
        return others + [file for file in joined if file.language in languages]

    def _files(self, pattern: str, group: Callable[[str], str] = str) -> list[Clip]:
        paths = by_group(sorted(self.speech.glob(pattern)), lambda path: group(path.stem), self.name)
        return [Clip(path, "", speaker=group(path.stem)) for path in paths]

    def not_speech(self) -> list[Clip]:
        """List the music, animals and tones."""
        return self._files("not-speech/*.ogg") + self._files("not-speech/*.wav")

    def music(self) -> list[Clip]:
        """List the pieces of music among them."""
        return [piece for piece in self._files("not-speech/*.ogg") if piece.path.stem != "whales"]

    def conversations(self) -> list[Clip]:
        """List the meetings and other conversations, each of which has an RTTM file beside it."""
        return self._files("conversations/*.flac")

    def digits(self) -> list[Clip]:
        """List the digits, which are named as in `7_theo_0.wav`."""
        return self._files("digits/*.wav", lambda stem: stem.split("_")[1])

    def sentences(self) -> list[Clip]:
        """List the sentences without text. Each has its language's code as its speaker."""
        paths = sorted(self.speech.glob("languages/*.flac"))
        clips = [Clip(path, "", speaker=path.stem.partition("-")[0]) for path in paths]
        kinds = ([clip for clip in clips if (clip.speaker in LACKED_BY_V3) == lacked] for lacked in (False, True))
        return [clip for kind in kinds for clip in by_group(kind, attrgetter("speaker"), self.name)]
