"""Tables, images and atlases to one labelled table of maps."""
