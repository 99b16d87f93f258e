"""What a store keeps: its folder, its catalog, and the indexes derived from that."""
