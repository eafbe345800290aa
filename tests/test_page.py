"""The page in headless Chromium, against the real server. It runs if PARAKEET_BROWSER=1."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from media import encoded, wav
from serving import serving, wait_until
from tiny import babble
from tones import Language
from unspaced import KANA, SPEECH, STOPS

if os.environ.get("PARAKEET_BROWSER") != "1":
    pytest.skip("PARAKEET_BROWSER is not 1", allow_module_level=True)

from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
]
KEY = "???>>>~ open!"  # Its base64 has the letters that differ in URLs.
MARKUP = "<img src=x onerror=alert(1)>&amp;"
TRANSCRIPTIONS = "**/v1/audio/transcriptions"
expect.set_options(timeout=30000)


@pytest.fixture(scope="module")
def server(gguf):
    with serving(gguf) as served:
        yield served


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    voice = tmp_path_factory.mktemp("microphone") / "voice.wav"
    voice.write_bytes(wav(babble(20), subtype="PCM_16"))
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*FLAGS, f"--use-file-for-fake-audio-capture={voice}"]
        )


@pytest.fixture
def page(browser, server):
    """Any script error, breach of the page's policy or request to elsewhere fails the test."""
    faults = []
    with browser.new_context(permissions=["microphone"]) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        page.goto(server.url)
        expect(page.locator("#model")).not_to_be_empty()
        yield page
    assert not faults


def choose(page, data, name="talk.wav"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def reach(page, status):
    expect(page.get_by_role("status")).to_have_text(status)


def shown(page):
    return page.locator(".word").all_text_contents()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.suggested_filename, Path(started.value.path())


def answer_with(page, *events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    page.route(TRANSCRIPTIONS, lambda route: route.fulfill(body=body, content_type="text/event-stream"))


def delta(texts, first=0, seconds=1.0):
    words = [{"word": text, "start": n * seconds, "end": (n + 0.9) * seconds} for n, text in enumerate(texts, first)]
    return {"type": "transcript.text.delta", "delta": " ".join(texts), "words": words}


def done(text):
    return {"type": "transcript.text.done", "text": text, "srt": text, "vtt": text}


def player(page, name):
    return page.locator("audio").evaluate("(audio, name) => audio[name]", name)


def test_a_file_gives_its_words_and_downloads(page, model):
    data = wav(babble(70), subtype="PCM_16")
    expected = model.transcribe(data)
    choose(page, data, "my.talk.wav")
    reach(page, "Done")
    assert shown(page) == [word.text for word in expected.words]
    for name, suffix, contents in [
        ("Text", "txt", expected.text + "\n"),
        ("SRT", "srt", expected.to_srt()),
        ("VTT", "vtt", expected.to_vtt()),
    ]:
        suggested, path = download(page, name)
        assert (suggested, path.read_text("utf-8")) == (f"my.talk.{suffix}", contents)


def test_a_script_without_spaces_gets_none(page, tmp_path):
    japanese = Language(tmp_path, KANA)
    with serving(japanese.gguf) as served:
        page.goto(served.url)
        choose(page, wav(japanese.say(SPEECH), subtype="PCM_16"))
        reach(page, "Done")
        paragraphs = page.locator("#transcript p").all_text_contents()
        assert "".join(paragraphs) == SPEECH
        assert all(paragraph[-1] in STOPS for paragraph in paragraphs)
        assert download(page, "Text")[1].read_text("utf-8") == SPEECH + "\n"


def test_a_dropped_file_is_done_again_with_hotwords(page, model):
    data = encoded(babble(8), "ogg", "libopus", 48000)
    make = "bytes => { const d = new DataTransfer(); d.items.add(new File([Uint8Array.from(bytes)], 'a')); return d; }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, list(data))})
    reach(page, "Done")
    plain = shown(page)
    assert plain == [word.text for word in model.transcribe(data).words]
    hotword = plain[0] + plain[-1]
    page.get_by_label("Hotwords").fill(f"{hotword}:50, ☃")
    press(page, "Redo")
    boosted = [word.text for word in model.transcribe(data, hotwords={hotword: 50}).words]
    assert boosted != plain
    expect(page.locator(".word")).to_have_text(boosted)
    expect(page.get_by_role("alert")).to_contain_text("cannot spell")


def test_the_language_is_offered_and_sent(page):
    page.route("**/v1/models", lambda route: route.fulfill(json={"data": [{"id": "m", "languages": ["pl", "de"]}]}))
    page.reload()
    expect(page.locator("option")).to_have_text(["Automatic", "German", "Polish"])
    page.get_by_label("Language").select_option("pl")
    choose(page, wav(babble(1)))
    expect(page.get_by_role("alert")).to_contain_text("pl")  # The tiny model has no languages.


def test_words_are_played_by_mouse_and_keyboard(page):
    answer_with(page, delta([f"w{n}" for n in range(40)]), done("text"))
    choose(page, wav(babble(40), subtype="PCM_16"))
    expect(page.locator("audio")).to_be_visible()
    marked = page.locator(".word[aria-current]")
    page.get_by_text("w20", exact=True).click()
    expect(marked).to_have_text("w20")
    expect(marked).to_have_text("w21")
    page.keyboard.press("Space")
    assert player(page, "paused")
    for key in ["Home", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter", "Space"]:
        page.keyboard.press(key)
    expect(marked).to_have_text("w2")
    assert 2 <= player(page, "currentTime") < 3
    assert page.locator("#transcript [tabindex]").all_text_contents() == ["w2"]


def test_the_microphone_is_transcribed_and_kept(page, model):
    page.get_by_role("button", name="Use the microphone").click()
    expect(page.locator("#pending")).not_to_be_empty()
    press(page, "Stop")
    reach(page, "Done")
    expect(page.locator("#pending")).to_be_empty()
    samples, rate = soundfile.read(download(page, "Audio")[1], dtype="int16")
    assert np.abs(samples).max() > 1000
    stream = model.stream(rate)
    assert shown(page) == [word.text for word in stream.accept(samples).words + stream.finish().words] != []
    assert " --> " in download(page, "SRT")[1].read_text("utf-8")
    page.locator(".word").first.click()
    expect(page.locator(".word[aria-current]")).to_have_count(1)


def test_a_blocked_microphone_is_explained(page):
    page.context.clear_permissions()
    page.context.grant_permissions([])
    page.get_by_role("button", name="Use the microphone").click()
    expect(page.get_by_role("alert")).to_contain_text("microphone")
    expect(page.locator("#result")).to_be_hidden()


def test_a_key_is_asked_for_and_a_lost_server_costs_no_recording(page, gguf):
    with serving(gguf, key=KEY) as locked:
        page.goto(locked.url)
        choose(page, wav(babble(3)))
        page.get_by_label("API key").fill("wrong")
        press(page, "Unlock")
        expect(page.get_by_role("alert")).to_have_text("The server did not accept that key.")
        page.get_by_label("API key").fill(KEY)
        press(page, "Unlock")
        reach(page, "Done")
        expect(page.get_by_label("API key")).to_be_hidden()
        page.get_by_role("button", name="Use the microphone").click()
        expect(page.locator("#pending")).not_to_be_empty()
    reach(page, "Failed")
    expect(page.get_by_role("alert")).to_contain_text("connection to the server was lost")
    assert soundfile.info(download(page, "Audio")[1]).duration > 0
    press(page, "Redo")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_role("link", name="Audio")).to_be_visible()


def test_cancelling_frees_the_page(page):
    page.route(TRANSCRIPTIONS, lambda _: None)
    choose(page, wav(babble(3)))
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        press(page, "Cancel")
    reach(page, "Cancelled")
    page.get_by_role("button", name="Use the microphone").click()
    reach(page, "Listening…")
    press(page, "Cancel")
    reach(page, "Cancelled")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_bad_file_gets_the_servers_reason(page):
    choose(page, b"not audio")
    reach(page, "Failed")
    expect(page.get_by_role("alert")).to_contain_text("audio")
    expect(page.get_by_role("link")).to_have_count(0)


@pytest.mark.parametrize(
    ("ending", "message"), [([{"type": "error", "error": {"message": MARKUP}}], MARKUP), ([], "was lost")]
)
def test_names_words_and_errors_stay_text_and_a_failure_keeps_the_words(page, ending, message):
    answer_with(page, delta([MARKUP, "</p>"]), *ending)
    choose(page, wav(babble(3)), MARKUP)
    expect(page.get_by_role("alert")).to_contain_text(message)
    assert (page.locator("#name").text_content(), shown(page)) == (MARKUP, [MARKUP, "</p>"])
    assert page.locator("img").count() == 0
    assert download(page, "Text")[1].read_text("utf-8") == f"{MARKUP} </p>\n"
    expect(page.get_by_role("link", name="SRT")).to_have_count(0)


def test_an_hour_of_words_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 320, "height": 640})
    texts = ["long" * 40, *(f"w{n}" for n in range(1, 12000))]
    answer_with(page, *(delta(texts[n : n + 100], n, 0.3) for n in range(0, len(texts), 100)), done("text"))
    path = tmp_path / ("name" * 50)
    path.write_bytes(wav(np.zeros(3600 * 8000, np.int16), 8000, "PCM_16", "FLAC"))
    page.set_input_files("#file", path)
    reach(page, "Done")
    assert shown(page) == texts
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator(".word").first.focus()
    for key in ["End", "ArrowUp", "Enter", "Space"]:
        page.keyboard.press(key)
    expect(page.locator(".word[aria-current]")).to_have_text("w11700")
    expect(page.locator(".word[aria-current]")).to_be_in_viewport()


def record(page):
    press(page, "Use the microphone")
    expect(page.locator("#pending")).not_to_be_empty()


def record_and_stop(page):
    """Return the bytes that the server got."""
    sent = []
    page.once("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))  # noqa: PLW0108
    record(page)
    press(page, "Stop")
    reach(page, "Done")
    return b"".join(sent[:-1])


def earlier(page):
    return page.get_by_role("region", name="Earlier recordings").get_by_role("listitem")


def samples_of(page, row):
    with page.expect_download() as started:
        row.get_by_role("link", name="Audio").click()
    return soundfile.read(started.value.path(), dtype="int16")[0].tobytes()


def asks_before_leaving(page):
    asked = []

    def leave(dialog):
        asked.append(dialog.type)
        dialog.accept()

    page.on("dialog", leave)
    page.reload()
    page.remove_listener("dialog", leave)
    return asked == ["beforeunload"]


def stored(page):
    script = "async () => (await (await import('/page/recordings.js')).Recording.restore()).length"
    return page.evaluate(script)


def test_the_next_run_keeps_unsaved_recordings(page):
    first, second = record_and_stop(page), record_and_stop(page)
    choose(page, b"not audio")
    reach(page, "Failed")
    expect(earlier(page)).to_contain_text(["Not saved"] * 2)
    assert [samples_of(page, row) for row in earlier(page).all()] == [second, first]
    expect(earlier(page)).to_contain_text(["Downloaded"] * 2)
    assert stored(page) == 0
    assert not asks_before_leaving(page)


def test_an_unsaved_recording_outlives_the_page(page, model):
    sent = record_and_stop(page)
    assert asks_before_leaving(page)
    press(page, "Transcribe")
    reach(page, "Done")
    expect(earlier(page)).to_have_count(0)
    name, path = download(page, "Audio")
    assert name == page.locator("#name").text_content()
    assert soundfile.read(path, dtype="int16")[0].tobytes() == sent
    assert shown(page) == [word.text for word in model.transcribe(path).words]
    assert stored(page) == 0


def test_a_tab_that_is_closed_while_recording_leaves_its_audio(page, server):
    other = page.context.new_page()
    other.goto(server.url)
    record(other)
    assert stored(page) == 0  # It is still the other tab's.
    other.close()
    wait_until(lambda: stored(page))
    page.reload()
    assert any(samples_of(page, earlier(page)))


def test_discarding_asks_first(page):
    record_and_stop(page)
    assert asks_before_leaving(page)
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Discard")
    assert (earlier(page).count(), stored(page)) == (1, 1)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Discard")
    assert (earlier(page).count(), stored(page)) == (0, 0)


def test_full_storage_is_reported_and_costs_no_recording(page):
    page.evaluate(
        "() => { IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError'); }; }"
    )
    sent = record_and_stop(page)
    expect(page.get_by_role("alert")).to_contain_text("cannot store the recording")
    assert samples_of(page, page) == sent


@pytest.mark.parametrize("final", [[], ["one"]])
@pytest.mark.parametrize("ending", ["close", "error", "cancel"])
def test_a_stream_that_is_cut_short_keeps_its_pending_words(page, final, ending):
    sockets = []
    page.route_web_socket("**/v1/audio/stream*", lambda socket: sockets.append(socket))  # noqa: PLW0108
    page.reload()
    press(page, "Use the microphone")
    reach(page, "Listening…")
    words = [{"text": text, "start": 0, "end": 1} for text in final]
    sockets[0].send(json.dumps({"type": "update", "words": words, "pending": "two three"}))
    expect(page.locator("#pending")).to_have_text("two three")
    if ending == "close":
        sockets[0].close()
    elif ending == "error":
        sockets[0].send(json.dumps({"type": "error", "error": {"message": "no"}}))
    else:
        press(page, "Cancel")
    reach(page, "Cancelled" if ending == "cancel" else "Failed")
    expect(page.get_by_text("two three")).to_be_visible()
    assert download(page, "Text")[1].read_text("utf-8").split() == [*final, "two", "three"]
    choose(page, b"not audio")
    expect(page.get_by_role("alert")).to_contain_text("audio")
    expect(page.get_by_role("link", name="Text")).to_have_count(0)


def test_pasted_lines_are_phrases_of_their_own(page):
    page.get_by_label("Hotwords").focus()
    page.keyboard.insert_text("東京,\r\n大阪 23:1,\r\n京都:2\r\n")
    warning = "cannot spell the hotwords '東京', '大阪 23:1', '京都'"
    choose(page, wav(babble(1)))
    expect(page.get_by_role("alert")).to_contain_text(warning)
    record_and_stop(page)
    expect(page.get_by_role("alert")).to_contain_text(warning)


def test_a_list_too_long_for_the_socket_is_explained(page):
    page.get_by_label("Hotwords").fill("phrase\n" * 1000)
    press(page, "Use the microphone")
    expect(page.get_by_role("alert")).to_contain_text("too many hotwords")
