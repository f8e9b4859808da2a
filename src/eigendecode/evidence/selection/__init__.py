"""Which frequencies are kept, how stably, and what each is worth."""
