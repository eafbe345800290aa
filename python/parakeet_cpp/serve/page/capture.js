// Runs on the audio thread. Posts the microphone as blocks of 16-bit samples, and the rest when asked to stop.

const BLOCK_SECONDS = 0.1;

registerProcessor("capture", class extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(sampleRate * BLOCK_SECONDS));
  filled = 0;
  peak = 0;
  isOver = false;

  constructor() {
    super();
    this.port.onmessage = () => {
      this.isOver = true;
      this.post();
    };
  }

  process([[samples = []]]) {
    if (this.isOver) return false;
    for (const sample of samples) {
      this.block[this.filled++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      this.peak = Math.max(this.peak, Math.abs(sample));
      if (this.filled === this.block.length) this.post();
    }
    return true;
  }

  post() {
    const samples = this.block.slice(0, this.filled);
    this.port.postMessage({ samples, peak: this.peak, isLast: this.isOver }, [samples.buffer]);
    this.filled = this.peak = 0;
  }
});
