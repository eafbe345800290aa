// Names and words come from outside, so they reach the page only as text nodes.

import { Recording } from "./recordings.js";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const UNREACHABLE = "The server cannot be reached. Check that it is running.";
const BROKEN_OFF = "The connection to the server was lost before the transcript was finished.";
const NOT_STORED = "This browser cannot store the recording, so download its audio before you close the tab.";
const LONGEST_SOCKET_URL = 8000;
const MICROPHONE_ERRORS = {
  NotAllowedError: "The microphone is blocked. Allow it for this page in the browser's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

// The transcript

const words = [];
const indexOf = new WeakMap();
const pending = Object.assign(document.createElement("span"), { id: "pending" });
let paragraph, paragraphStart, playing, tabStop;

function clock(seconds) {
  return new Date(seconds * 1000).toISOString().slice(11, 19).replace(/^00:0?|^0/, "");
}

function openParagraph() {
  paragraph = ui.transcript.appendChild(Object.assign(document.createElement("p"), { dir: "auto" }));
  paragraphStart = words.length;
}

function clearWords() {
  words.length = 0;
  playing = tabStop = undefined;
  pending.textContent = "";
  ui.transcript.replaceChildren();
  openParagraph();
}

// Paragraphs stay short even without punctuation, because the browser lays out only those in view.
function startsParagraph(word) {
  const count = words.length - paragraphStart;
  if (!count) return false;
  const pause = word.start - words.at(-1).end;
  const endsSentence = /[.?!…。？！]["'”»)]*$/.test(words.at(-1).text);
  return pause > 3 || count >= 150 || (endsSentence && (count >= 50 || (count >= 15 && pause > 1)));
}

// `text` is that of the words, and tells where spaces go: some scripts have none.
function addWords(arrivals, text = "", pendingText = "") {
  let position = 0;
  for (const arrival of arrivals) {
    const word = { ...arrival, text: arrival.text.trimStart() };
    const lead = text[position] === " " ? " " : "";
    position += lead.length + word.text.length;
    if (startsParagraph(word)) openParagraph();
    paragraph.dataset.time ??= clock(word.start);
    const element = Object.assign(document.createElement("span"), { className: "word", textContent: word.text });
    paragraph.append(lead, element);
    indexOf.set(element, words.length);
    words.push({ ...word, lead, element });
  }
  if (!tabStop && words.length) moveTabStop(words[0].element);
  pending.textContent = pendingText;
  paragraph.append(pending);
}

// The whole transcript is one stop for Tab, and reads as prose apart from that word.
function moveTabStop(element) {
  tabStop?.removeAttribute("tabindex");
  tabStop?.removeAttribute("role");
  tabStop = Object.assign(element, { tabIndex: 0, role: "button" });
  return tabStop;
}

function wordAt(time) {
  let [low, high] = [0, words.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (words[middle].start <= time + 0.01) low = middle + 1;
    else high = middle;
  }
  return time < words[low - 1]?.end + 0.5 ? words[low - 1].element : undefined;
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom >= 0 && top <= innerHeight;
}

function markPlaying() {
  const element = wordAt(ui.player.currentTime);
  if (element === playing) return;
  playing?.removeAttribute("aria-current");
  element?.setAttribute("aria-current", "true");
  // Follow the voice, unless the reader has scrolled away from it.
  if (element && isInView(playing ?? element)) element.scrollIntoView({ block: "nearest" });
  playing = element;
}

function play(from = ui.player.currentTime) {
  if (ui.playback.hidden) return;
  ui.player.currentTime = from;
  ui.player.play().catch(() => {}); // A pause overtook it, or the player's own error event tells why.
}

ui.player.addEventListener("seeking", markPlaying);
ui.player.addEventListener("play", function everyFrame() {
  markPlaying();
  if (!ui.player.paused) requestAnimationFrame(everyFrame);
});
ui.player.addEventListener("loadedmetadata", () => (ui.playback.hidden = false));
ui.player.addEventListener("error", () => {
  ui.playback.hidden = true;
  ui.unplayable.hidden = false;
});

ui.transcript.addEventListener("click", ({ target }) => {
  if (!indexOf.has(target) || !getSelection().isCollapsed) return;
  moveTabStop(target).focus({ preventScroll: true });
  play(words[indexOf.get(target)].start);
});

ui.transcript.addEventListener("keydown", (event) => {
  const index = indexOf.get(event.target);
  if (index === undefined || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { previousElementSibling: above, nextElementSibling: below } = event.target.parentElement;
  const moves = {
    ArrowLeft: words[index - 1]?.element,
    ArrowRight: words[index + 1]?.element,
    ArrowUp: above?.firstElementChild,
    ArrowDown: below?.firstElementChild,
    Home: words[0].element,
    End: words.at(-1).element,
  };
  if (event.key === "Enter") play(words[index].start);
  else if (event.key === " ") ui.player.paused ? play(playing ? undefined : words[index].start) : ui.player.pause();
  else if (!(event.key in moves)) return;
  else if (moves[event.key]) moveTabStop(moves[event.key]).focus();
  event.preventDefault();
});

// The server

class KeyNeeded extends Error {}
let key = ""; // Its UTF-8 bytes, one in each character, as headers and btoa want them.
let model, afterKey;

async function request(path, options) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.status === 401) throw new KeyNeeded(key && "The server did not accept that key.");
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server answered ${response.status} ${response.statusText}`);
}

function languageName(code) {
  try {
    return new Intl.DisplayNames(["en"], { type: "language" }).of(code);
  } catch {
    return code;
  }
}

// This also comes before each run: a refused socket or a refused upload may not say that the key is the cause.
async function greet(signal) {
  const [entry] = (await (await request("v1/models", { signal })).json()).data;
  ui["key-form"].hidden = true;
  if (entry.id === model) return;
  model = ui.model.textContent = entry.id;
  const options = entry.languages.map((code) => new Option(languageName(code), code));
  ui.language.replaceChildren(ui.language.options[0], ...options.sort((a, b) => a.text.localeCompare(b.text)));
}

function settings() {
  return Object.entries({ language: ui.language.value, hotwords: ui.hotwords.value.trim() }).filter(([, text]) => text);
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

// Recordings. Each has a row in the list, which shows while something else is in the player.

const rows = new Map();

function list(recording) {
  const row = ui["recording-row"].content.firstElementChild.cloneNode(true);
  const [again, discard] = row.querySelectorAll("button");
  const link = Object.assign(row.querySelector("a"), { href: downloadUrl(recording.file), download: recording.file.name });
  row.querySelector("h3").textContent = recording.name;
  link.onclick = () => markSaved(recording);
  again.onclick = () => transcribe(recording.file);
  discard.onclick = () => {
    if (!recording.isSaved && !confirm(`Discard ${recording.name}? It has not been saved.`)) return;
    recording.removeFromStorage().catch(console.warn);
    URL.revokeObjectURL(link.href);
    rows.delete(recording);
    row.remove();
  };
  rows.set(recording, row);
  ui.recordings.prepend(row);
  updateRows();
}

function updateRows() {
  for (const [recording, row] of rows) {
    row.hidden = recording.file === audio;
    row.querySelector("p").textContent = `${clock(recording.seconds)} · ${recording.isSaved ? "Downloaded" : "Not saved"}`;
  }
}

// Its row stays, because the page cannot tell whether the download was completed.
function markSaved(recording) {
  recording.isSaved = true;
  recording.removeFromStorage().catch(console.warn);
  updateRows();
}

function recordingOf(file) {
  return [...rows.keys()].find((recording) => recording.file === file);
}

// A run: one file or one recording

let running, audio;

function showError(message) {
  ui.error.textContent = message;
  ui.error.hidden = !message;
  if (message) ui.error.scrollIntoView({ block: "nearest" });
}

function fail(error, retry) {
  showError(error.message);
  if (!(error instanceof KeyNeeded)) return;
  afterKey = retry;
  ui["key-form"].hidden = false;
  ui.key.focus();
  ui.key.select();
}

function downloadUrl(contents) {
  return URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
}

function offer(kind, contents) {
  URL.revokeObjectURL(ui[kind].href);
  ui[kind].hidden = !contents;
  if (!contents) return;
  ui[kind].href = downloadUrl(contents);
  ui[kind].download = `${ui.name.textContent.replace(/(.)\.[^.]*$/, "$1")}.${kind}`;
}

function setAudio(file) {
  if (file === audio) return;
  audio = file;
  URL.revokeObjectURL(ui.player.src);
  ui.playback.hidden = ui.unplayable.hidden = true;
  if (file) ui.player.src = URL.createObjectURL(file);
  else ui.player.removeAttribute("src");
  ui.player.load();
  offer("wav", recordingOf(file)?.file);
  updateRows();
}

function begin(name, file, status) {
  ui.name.textContent = ui.name.title = name;
  clearWords();
  setAudio(file);
  for (const kind of ["txt", "srt", "vtt"]) offer(kind, null);
  ui.status.textContent = status;
  ui.clock.textContent = "";
  ui.result.hidden = ui.cancel.hidden = false;
  ui.again.hidden = true;
  running.hasBegun = true;
}

// A run that was cut short keeps its pending words, since nothing better will come.
function textSoFar() {
  return `${words.map((word) => word.lead + word.text).join("")} ${pending.textContent}`.trim();
}

function conclude(status, { text = textSoFar(), srt, vtt } = {}) {
  ui.status.textContent = status;
  ui.clock.textContent = words.length ? `· ${words.length.toLocaleString("en")} word${words[1] ? "s" : ""}` : "";
  for (const [kind, contents] of Object.entries({ txt: `${text}\n`, srt, vtt })) offer(kind, text && contents);
  ui.again.hidden = !audio;
}

async function run(work) {
  if (running) return showError("Finish or cancel this transcript first.");
  const { signal } = (running = new AbortController());
  showError("");
  ui.inputs.disabled = true;
  try {
    await greet(signal);
    const result = await work(signal);
    addWords([]);
    showError(result.warnings?.join(". ") ?? "");
    conclude(result.text ? "Done" : "No speech was found", result);
  } catch (error) {
    if (running.hasBegun) conclude(signal.aborted ? "Cancelled" : "Failed");
    if (!signal.aborted) fail(error, () => run(work));
  } finally {
    running = undefined;
    ui.inputs.disabled = false;
    const hadFocus = [ui.stop, ui.cancel, document.body].includes(document.activeElement);
    ui.stop.hidden = ui.cancel.hidden = ui.level.hidden = ui.progress.hidden = true;
    if (hadFocus) ui.txt.focus({ preventScroll: true });
  }
}

async function upload(file, signal) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. It may be a folder, or have changed since it was chosen.`);
  });
  begin(file.name, file, "Uploading…");
  ui.progress.hidden = false;
  ui.progress.removeAttribute("value");
  const body = new FormData();
  const fields = [["model", model], ["stream", "true"], ["include[]", "subtitles"], ...settings(), ["file", file]];
  for (const [name, value] of fields) body.append(name, value);
  const response = await request("v1/audio/transcriptions", { method: "POST", body, signal });
  ui.status.textContent = "Transcribing…";
  for await (const event of eventsOf(response)) {
    if (event.type === "error") throw new Error(event.error.message);
    if (event.type === "transcript.text.done") return event;
    addWords((event.words ?? []).map(({ word, start, end }) => ({ text: word, start, end })), event.delta);
    if (!words.length) continue;
    ui.clock.textContent = clock(words.at(-1).end);
    if (ui.player.duration < Infinity && ui.player.duration) ui.progress.value = words.at(-1).end / ui.player.duration;
  }
  throw new Error(BROKEN_OFF);
}

async function listen(signal) {
  if (!isSecureContext) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
  const microphone = await navigator.mediaDevices
    .getUserMedia({ audio: { echoCancellation: false, noiseSuppression: false } })
    .catch((error) => Promise.reject(new Error(MICROPHONE_ERRORS[error.name] ?? `The microphone: ${error.message}`)));
  const context = new AudioContext();
  const recording = new Recording(context.sampleRate);
  const release = () => microphone.getTracks().forEach((track) => track.stop());
  let socket;
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const capture = new AudioWorkletNode(context, "capture", mono);
    socket = openSocket(context.sampleRate);
    begin(recording.name, undefined, "Connecting…");
    socket.onopen = () => {
      context.createMediaStreamSource(microphone).connect(capture);
      ui.status.textContent = "Listening…";
      ui.stop.hidden = ui.level.hidden = false;
      ui.stop.focus();
      ui.stop.onclick = microphone.getTracks()[0].onended = () => capture.port.postMessage("stop");
    };
    let isStored = true;
    capture.port.onmessage = ({ data: { samples, peak, isLast } }) => {
      if (socket.readyState !== WebSocket.OPEN || ui.stop.hidden) return;
      recording.append(samples).catch(() => {
        if (isStored) showError(NOT_STORED);
        isStored = false;
      });
      if (samples.length) socket.send(samples);
      ui.level.value = Math.sqrt(peak);
      ui.clock.textContent = clock(recording.seconds);
      if (!isLast) return;
      release();
      socket.send(JSON.stringify({ type: "finish" }));
      ui.status.textContent = "Finishing…";
      ui.stop.hidden = ui.level.hidden = true;
    };
    const ending = follow(socket, signal);
    const result = await recording.whileLocked(() => ending);
    return isStored ? result : { ...result, warnings: [...(result.warnings ?? []), NOT_STORED] };
  } finally {
    socket?.close();
    release();
    context.close();
    if (recording.frames) {
      recording.finish();
      list(recording);
      setAudio(recording.file);
    }
  }
}

function openSocket(rate) {
  const url = new URL("v1/audio/stream", location.href.replace(/^http/, "ws"));
  const fields = [["sample_rate", rate], ["encoding", "s16le"], ["include", "subtitles"], ...settings()];
  url.search = new URLSearchParams(fields);
  if (url.href.length > LONGEST_SOCKET_URL) throw new Error("There are too many hotwords for the microphone.");
  const encodedKey = btoa(key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(url, key ? ["parakeet", `key.${encodedKey}`] : ["parakeet"]);
}

function follow(socket, signal) {
  return new Promise((resolve, reject) => {
    signal.onabort = () => reject(signal.reason);
    socket.onclose = ({ reason }) =>
      reject(new Error(reason || (socket.protocol ? BROKEN_OFF : "The server did not accept a live stream.")));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "error") reject(new Error(message.error.message));
      if (message.type === "done") resolve(message);
      if (message.type !== "update") return;
      const wasAtEnd = isInView(paragraph);
      addWords(message.words, message.text, message.pending);
      if (wasAtEnd) paragraph.scrollIntoView({ block: "nearest" });
    };
  });
}

// The controls

const transcribe = (file) => file && run((signal) => upload(file, signal));
ui.choose.onclick = () => ui.file.click();
ui.record.onclick = () => run(listen);
ui.again.onclick = () => transcribe(audio);
ui.wav.onclick = () => markSaved(recordingOf(audio));
ui.cancel.onclick = () => running.abort();
ui.file.onchange = () => {
  transcribe(ui.file.files[0]);
  ui.file.value = ""; // So that the same file can be chosen again.
};
ui["key-form"].onsubmit = (event) => {
  event.preventDefault();
  key = String.fromCharCode(...new TextEncoder().encode(ui.key.value.trim()));
  showError("");
  afterKey ? afterKey() : greet().catch(fail);
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    ui.drop.classList.toggle("ready", type === "dragover" && !running);
    if (type !== "drop") return;
    if (event.dataTransfer.files.length > 1) showError("Drop one file at a time.");
    else transcribe(event.dataTransfer.files[0]);
  });
}
addEventListener("beforeunload", (event) => {
  // A private window's storage ends with it.
  if (running || [...rows.keys()].some(({ isSaved, isRestored }) => !isSaved && !isRestored)) event.preventDefault();
});
if (isSecureContext) Recording.restore().then((recordings) => recordings.forEach(list), console.warn);
greet().catch(fail);
