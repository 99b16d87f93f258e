"""Running the decoder in processes of its own, since it reads files from strangers."""
