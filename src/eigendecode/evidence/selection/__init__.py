"""Which frequencies are kept, how stably, what each is worth, and the weights they give."""
