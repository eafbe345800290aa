"""A hotword settles a doubt, and does not overrule what was clearly said."""

import pytest

from test_search import scripted, spoken  # noqa: F401


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize("place", [2, 5, 9])
def test_a_similar_name_leaves_a_clear_one_alone(scripted, place, beam_size):  # noqa: F811
    said = "a brawnfax dog"
    similar = f"{said[:place]}o{said[place + 1 :]}"
    hotword = similar.split()[1]
    clear, doubtful = (scripted(spoken(said, {place: ("o", chance)})) for chance in (0.01, 0.1))
    assert clear(hotwords=[hotword], beam_size=beam_size).text == said
    assert clear(hotwords={hotword: 2}, beam_size=beam_size).text == similar
    assert doubtful(hotwords=[hotword], beam_size=beam_size).text == similar
