"""The server: OpenAI's transcription API, a socket for live audio, a page, and Home Assistant's protocol."""
