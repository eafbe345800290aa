"""Results, and what is made of them: transcripts, documents and alignments."""
