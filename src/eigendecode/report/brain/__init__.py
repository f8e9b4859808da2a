"""Pictures of the brain: where regions lie, and patterns drawn on them."""
