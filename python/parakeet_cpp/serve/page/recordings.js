// Microphone recordings. Each block goes to the browser's storage as it comes, because a tab may end without notice.

const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open("parakeet");
  opening.onupgradeneeded = () => opening.result.createObjectStore("blocks");
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

// Blocks are stored under the key [start, rate, index], so those of a recording lie together and in order.
async function transact(mode, operation) {
  const transaction = (await database).transaction("blocks", mode);
  const request = operation(transaction.objectStore("blocks"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

const keysOf = (start) => IDBKeyRange.bound([start], [start, Infinity]);

export class Recording {
  #blocks = [];
  frames = 0;
  file;
  isSaved = false;
  isRestored = false;

  constructor(rate, start = Date.now()) {
    this.rate = rate;
    this.start = start;
    this.name = `Recording ${new Date(start).toLocaleString("sv").replaceAll(":", "-")}`; // Swedish dates are ISO's.
  }

  /** Those that earlier tabs left unsaved, apart from any that another tab is still making. */
  static async restore() {
    const recordings = [];
    const busy = (await navigator.locks.query()).held.map(({ name }) => Number(name));
    const firstKey = (after) => transact("readonly", (store) => store.getKey(IDBKeyRange.lowerBound([after, Infinity])));
    for (let key = await firstKey(0); key; key = await firstKey(key[0])) {
      const [start, rate] = key;
      if (busy.includes(start)) continue;
      const recording = Object.assign(new Recording(rate, start), { isRestored: true });
      for (const samples of await transact("readonly", (store) => store.getAll(keysOf(start)))) recording.#hold(samples);
      recording.finish();
      recordings.push(recording);
    }
    return recordings;
  }

  get seconds() {
    return this.frames / this.rate;
  }

  /** Other tabs leave the recording alone until the work ends. */
  whileLocked(work) {
    return navigator.locks.request(String(this.start), work);
  }

  /** If storing fails, the samples are still part of the file. */
  append(samples) {
    const key = [this.start, this.rate, this.#blocks.length];
    this.#hold(samples);
    return transact("readwrite", (store) => store.put(samples, key));
  }

  finish() {
    const [size, rate] = [2 * this.frames, this.rate];
    const format = [Uint32Array.of(16), Uint16Array.of(1, 1), Uint32Array.of(rate, rate * 2), Uint16Array.of(2, 16)];
    const header = ["RIFF", Uint32Array.of(size + 36), "WAVEfmt ", ...format, "data", Uint32Array.of(size)];
    this.file = new File([...header, ...this.#blocks.splice(0)], `${this.name}.wav`, { type: "audio/wav" });
  }

  removeFromStorage() {
    return transact("readwrite", (store) => store.delete(keysOf(this.start)));
  }

  #hold(samples) {
    this.#blocks.push(samples);
    this.frames += samples.length;
  }
}
